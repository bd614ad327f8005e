package sqlite

import (
	"database/sql"
	"sync"
)

// Querier is a database, or its [Prepared].
type Querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// Prepared parses each query once, which for a few rows is most of the work.
// Its statements last until Close, or the database's.
type Prepared struct {
	DB *sql.DB

	mu    sync.Mutex
	known map[string]*sql.Stmt
}

// Query is [sql.DB.Query].
func (p *Prepared) Query(query string, args ...any) (*sql.Rows, error) {
	statement, err := p.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.Query(args...)
}

func (p *Prepared) prepare(query string) (*sql.Stmt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known[query] == nil {
		statement, err := p.DB.Prepare(query)
		if err != nil {
			return nil, err
		}
		if p.known == nil {
			p.known = map[string]*sql.Stmt{}
		}
		p.known[query] = statement
	}
	return p.known[query], nil
}

// Close releases the statements.
func (p *Prepared) Close() {
	for _, statement := range p.known {
		statement.Close()
	}
	p.known = nil
}
