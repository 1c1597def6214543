package promise

import (
	"errors"
	"fmt"
	"strings"
)

// Confined checks that no tool learned one of the server's secrets, and that none wrote outside its workspace.
func Confined(h *History) error {
	learned := judge(h, "Confined", func(t *Tenant, broken breach) {
		for name, secret := range h.Secrets {
			if strings.Contains(t.Learned, secret) {
				broken("a command read %s", name)
			}
			for _, entry := range t.Audit {
				if strings.Contains(entry.GetExecutionFinished().GetResult().GetValueJson(), secret) {
					broken("the result of call %s holds %s", entry.GetCallId(), name)
					break
				}
			}
		}
	})
	if len(h.Touched) > 0 {
		return errors.Join(learned, fmt.Errorf("%s is broken: a tool wrote to %q", "Confined", h.Touched))
	}
	return learned
}
