package sqldb

import (
	"database/sql"
	"net/url"
	"sync"
)

// sqlitePool prepares each statement once. It passes no context, since the driver would start a goroutine
// to watch one for every statement.
type sqlitePool struct {
	*sql.DB
	statements sync.Map
}

func openSQLitePool(file string, size int, pragmas ...string) (*sqlitePool, error) {
	db, err := openSQLiteFile(file, url.Values{"_pragma": pragmas})
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &sqlitePool{DB: db}, nil
}

func (p *sqlitePool) prepared(text string) (*sql.Stmt, error) {
	if statement, ok := p.statements.Load(text); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := p.Prepare(sqliteDialect(text))
	if err != nil {
		return nil, failed(err)
	}
	p.statements.Store(text, statement)
	return statement, nil
}

func (p *sqlitePool) query(each func(Scan) error, text string, args []any) error {
	statement, err := p.prepared(text)
	if err != nil {
		return err
	}
	return visitStatement(statement, each, args)
}
