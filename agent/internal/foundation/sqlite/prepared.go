package sqlite

import (
	"database/sql"
	"sync"
)

// Prepared parses each query once, which for a few rows is most of the work.
// Its statements last until Close, or until the database is closed.
type Prepared struct {
	DB *sql.DB

	mu         sync.Mutex
	statements map[string]*sql.Stmt
}

// Query is [sql.DB.Query].
func (p *Prepared) Query(query string, args ...any) (*sql.Rows, error) {
	statement, err := p.Statement(query)
	if err != nil {
		return nil, err
	}
	return statement.Query(args...)
}

// Statement returns a query's statement. For a transaction, call it first and then use [sql.Tx.Stmt],
// since the transaction takes the database's only connection.
func (p *Prepared) Statement(query string) (*sql.Stmt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if statement := p.statements[query]; statement != nil {
		return statement, nil
	}

	statement, err := p.DB.Prepare(query)
	if err != nil {
		return nil, err
	}
	if p.statements == nil {
		p.statements = map[string]*sql.Stmt{}
	}
	p.statements[query] = statement
	return statement, nil
}

// Close releases the statements.
func (p *Prepared) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, statement := range p.statements {
		statement.Close()
	}
	p.statements = nil
}
