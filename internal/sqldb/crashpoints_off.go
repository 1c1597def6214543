//go:build !crashpoints

package sqldb

func (Schema) withCrashPoints(db DB, err error) (DB, error) { return db, err }
