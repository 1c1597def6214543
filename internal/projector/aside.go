package projector

import (
	"context"

	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/sqldb"
)

// asidePosition, on the applied topic, says that the tables changed and the position did not.
const asidePosition = -1

// WriteAside commits a change that is not the journal's. It takes its turn with the leader and with every other
// replica, and wakes the watchers.
func (p *Projector) WriteAside(ctx context.Context, write func(sqldb.Tx) error) error {
	err := p.DB.Write(ctx, func(tx sqldb.Tx) error {
		if p.DB.Shared() {
			tx.Exec(`SELECT 1 FROM progress FOR UPDATE`)
		}
		return write(tx)
	})
	// A write that failed may have committed.
	p.stir()
	if p.DB.Shared() {
		p.Bus.Publish(p.appliedTopic(), bus.Message{Position: asidePosition})
	}
	return err
}

// stir makes the watchers read again.
func (p *Projector) stir() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wake()
}
