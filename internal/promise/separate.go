package promise

import "github.com/reins-dev/reins/client"

// Separate checks that nothing of one tenant showed to another.
func Separate(h *History) error {
	owners := map[string]string{}
	return judge(h, "Separate", func(t *Tenant, broken breach) {
		shown := func(id string) {
			if owner, taken := owners[id]; taken && owner != t.Name {
				broken("%s also shows in tenant %s", id, owner)
			} else if id != "" {
				owners[id] = t.Name
			}
		}
		for _, action := range t.Inbox {
			shown(action.GetId())
		}
		for _, event := range t.Feed {
			shown(event.GetPendingCreated().GetPending().GetId())
		}
		for _, entry := range t.Audit {
			if shown(entry.GetPendingId()); entry.GetTenant() != t.Name {
				broken("its log has an entry of tenant %s", entry.GetTenant())
			}
		}
		for _, call := range t.Calls {
			if call.Op == Trespass && call.Code != client.NotFound && !call.Unknown() {
				broken("another tenant's call about %s was told %q, and not that there is no such action", call.PendingID, call.Code)
			} else if call.Code == "" {
				shown(call.PendingID)
			}
		}
	})
}
