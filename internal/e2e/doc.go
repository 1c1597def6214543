// Package e2e tests the built program from outside, as its users meet it.
//
// A scenario runs on one process with SQLite. With REINS_E2E=cluster it runs, unchanged, on PostgreSQL, Redis and two
// processes of each role. GOFLAGS=-race puts the race detector in the program too.
//
//	r := start(t, "NAME=value")   // a running Reins with its own HOME; the variables are optional
//	r.Kill(); r.Restart()         // kill -9 of all its processes; a new start on the same addresses and data
//	r.Stop(), r.Yard.Logs()       // SIGTERM; what the processes printed, which a failed test shows by itself
//	r.Playing("runtime")          // single processes, to Kill, Stop, Freeze, Thaw and Start
//	startWith(t, options)         // a given shape, whatever REINS_E2E says; prepare does not start it yet
//
// r is also the admin's caller. r.NewToken("ann", "decide"), r.NewTokenFor(request) and r.As(secret) return others,
// and c.Via(node) is the same caller at another process. Every caller has:
//
//	c.Inbox, c.Runtime, c.Audit   // the Go client
//	c.Get(path), c.Post(path, body), c.Do(method, path, body, "Header: value")
//	                              // REST; then .OK() or .Fails(code), and .String("items.0.id") or .JSON("items")
//	c.Feed(path)                  // an open stream; then .Next() or .End()
//	c.CLI("inbox", "pending")     // the program, run to its end; then .OK(), or .Stdout, .Stderr and .Code
//	c.Command("gate", "--", "ls") // the same, as an *exec.Cmd to start by hand
//	c.Apply(plan)                 // YAML or JSON
//	c.Scripted("fixer", "ls")     // an agent that runs shell commands, each needing approval; returns its workspace
//	c.Submit(agent, session, text)// a turn; then .Parked() for the pending id, or .Ended()
//	c.Ask("May I?"), c.Approve(id)
//
// A name that ends in _Field07 marks the test of a fault that users of similar systems have reported. "go test -run
// _Field" runs all 27 kinds.
//
// When a scenario that used start ends, package promise judges its inbox, feed and audit log.
// Every REST body, error and feed event is checked against the schemas. Helpers end the test when they fail, so
// they belong on its goroutine; only Do, Get and Post may be called from others.
package e2e
