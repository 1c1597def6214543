// Package robustness puts the built program under random traffic and faults, records what every client was told and
// what really ran, and has package promise judge that history. docs/operating/reliability.md says how to run it.
package robustness
