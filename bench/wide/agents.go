package main

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/ids"
)

func agents(s *stage) {
	plan, name := scripted(""), func(i int) string { return fmt.Sprintf("worker%04d", i) }
	s.timeOnce("Apply and start them", concurrently(s.size, func(i int) error {
		applyErr := s.apply(name(i), plan)()
		_, err := s.Runtime.StartAgent(s.ctx, &runtimev1.StartAgentRequest{Agent: name(i)})
		return cmp.Or(applyErr, err)
	}))
	s.timeOnce("A turn of each", concurrently(s.size, func(i int) error { return s.completes(name(i), "", 0)() }))
	s.do(concurrently(s.size, func(i int) error {
		_, err := s.Runtime.CreateToken(s.ctx, &runtimev1.CreateTokenRequest{Name: name(i), Scopes: []string{"run"}, Agents: []string{name(i)}})
		return err
	}))
	const page = "A page of agents"
	s.time(page, overGRPC, func() error {
		reply, err := s.Runtime.ListAgents(s.ctx, &runtimev1.ListAgentsRequest{Limit: 10})
		return expect(err, len(reply.GetItems()), 10)
	})
	s.time(page, overREST, s.get("/agents?limit=10", `"appliedAt"`, 10))
	s.time("All the agents", overGRPC, func() error {
		return exactly(s.size+1, client.All(s.ctx, s.Runtime.ListAgents, &runtimev1.ListAgentsRequest{Limit: 500}))
	})
	s.time("All the agents", overREST, s.getAll("/agents", s.size+1))
	s.time("All the agents", overCLI, s.cli("worker", s.size, "agent", "list", "--limit", "0"))
	s.time("All the tokens", overCLI, s.cli("worker", s.size, "token", "list", "--limit", "0"))
	s.timeFresh("Make a token", overREST, func() job {
		return s.rest(http.MethodPost, "/tokens", fmt.Sprintf(`{"name":%q,"scopes":["read"]}`, ids.New("n")), `"secret"`, 1)
	})
	s.timePage(page, "#/agents", ".rows li", "worker0000")
	s.Deployment.Kill()
	if took := s.took(s.Deployment.Start); s.err == nil {
		s.times.add("Ready after `kill -9`", overCLI, took)
	}
}

func offline(s *stage) {
	var rules, talk strings.Builder
	talk.WriteString(`{"role":"user","content":"Read the reports"}` + "\n")
	for i := range s.size {
		fmt.Fprintf(&rules, "    - shell:make target%d\n", i)
		fmt.Fprintf(&talk, `{"role":"assistant","tool_calls":[{"id":"c%d","function":{"name":"read_file","arguments":"{\"path\":\"report%[1]d.txt\"}"}}]}
{"role":"tool","tool_call_id":"c%[1]d","content":%q}
`, i, cycle.ToolResult)
	}
	folder, last := s.folder(), fmt.Sprint("make target", s.size-1)
	plan := s.file(folder, "plan.yaml", scripted("name: ruled\ntools:\n  allow:\n"+rules.String()))
	s.time("Test a policy", overCLI, s.cli(last, 1, "policy", "test", "-f", plan, "shell", fmt.Sprintf(`{"command":%q}`, last)))
	s.time("Replay a conversation", overCLI, s.cli(`"policy"`, 1, "fold", "replay", s.file(folder, "talk.jsonl", talk.String()), "--json"))
}
