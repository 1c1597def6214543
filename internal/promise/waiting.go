package promise

import "fmt"

// CheapToWait checks that parked turns hold no owner, goroutine or process. A server's goroutines come and go, so it
// only asks that they grew by far less than one for each turn.
func CheapToWait(h *History) error {
	if w := h.Waiting; w != nil && (w.Owners > 0 || w.Processes > 0 || w.Goroutines > w.Parked/2) {
		return fmt.Errorf("%s is broken: %d parked turns hold %d owners, %d goroutines and %d processes",
			"Cheap to wait", w.Parked, w.Owners, w.Goroutines, w.Processes)
	}
	return nil
}
