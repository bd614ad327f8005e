package fleet

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

const (
	// defaultQuota is etcd's --quota-backend-bytes.
	defaultQuota = 2 << 30
	// etcd is nearly full from this share of its quota on, until it is below roomyShare again.
	nearlyFullShare = 0.75
	roomyShare      = 0.7

	// statusInterval is how often etcd is asked for its size. Its metrics are long, and so are read less often.
	statusInterval  = 10 * time.Second
	metricsInterval = 10 * time.Minute
	maxMetricsBytes = 8 << 20
	sizeMetric      = "etcd_mvcc_db_total_size_in_bytes"
	quotaMetric     = "etcd_server_quota_backend_bytes"
)

var errEtcdFull = errors.New("etcd has reached its quota and takes no writes; as its root user, run " +
	"`etcdctl compact REVISION`, `etcdctl defrag --cluster` and `etcdctl alarm disarm`, " +
	"with the revision from `etcdctl endpoint status -w fields`")

// capacity says how full etcd is.
type capacity struct {
	// size is 0 while etcd has not told it.
	size     int64
	quota    int64
	revision int64
	// isFull says that etcd has raised its alarm NOSPACE.
	isFull bool
}

func (c capacity) exceeds(share float64) bool { return float64(c.size) > share*float64(c.quota) }

func (c capacity) describe() string {
	const mebibyte = 1 << 20
	return fmt.Sprintf("etcd's database has %d of its %d MiB, and once it is full nobody covers for a lost member; "+
		"as its root user, run `etcdctl compact %d` and `etcdctl defrag --cluster`",
		c.size/mebibyte, c.quota/mebibyte, c.revision)
}

// watchCapacity keeps the member's capacity up to date until ctx ends.
func (m *member) watchCapacity(ctx context.Context, e *etcd) {
	gauge := &capacityGauge{etcd: e}
	hasWarned := false
	for {
		measured, err := gauge.measure(ctx)
		if err == nil {
			m.capacity.Store(&measured)
		}
		if err == nil && measured.size == 0 && !hasWarned {
			hasWarned = true
			m.log.Warn("etcd tells this user neither its status nor its metrics, so no alert comes before it is full")
		}
		select {
		case <-time.After(statusInterval):
		case <-ctx.Done():
			return
		}
	}
}

// capacityGauge measures etcd for one session. It needs both the status and the metrics, because the status has no
// quota before etcd 3.6, and some versions give it only to root.
type capacityGauge struct {
	etcd *etcd
	// metrics is what they last said, and nil if they cannot be had.
	metrics   map[string]int64
	metricsAt time.Time
}

func (g *capacityGauge) measure(ctx context.Context) (capacity, error) {
	var status *etcdserverpb.StatusResponse
	var node *connection
	err := g.etcd.nodes.do(ctx, func(ctx context.Context, c *connection) (err error) {
		node = c
		status, err = etcdserverpb.NewMaintenanceClient(c.client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
		return err
	})
	if err != nil && !isRefusal(err) {
		return capacity{}, err
	}
	if status.GetDbSizeQuota() <= 0 && time.Since(g.metricsAt) >= metricsInterval {
		g.metricsAt = time.Now()
		// Behind a proxy there may be no metrics. The quota is then the last that was known, or etcd's default.
		if metrics, err := readMetrics(ctx, node); err == nil {
			g.metrics = metrics
		}
	}
	quota := cmp.Or(max(0, status.GetDbSizeQuota()), max(0, g.metrics[quotaMetric]), defaultQuota)
	if err != nil {
		return g.measureWithoutStatus(ctx, quota)
	}
	isNoSpace := func(text string) bool { return strings.Contains(text, etcdserverpb.AlarmType_NOSPACE.String()) }
	return capacity{
		size:     status.DbSize,
		quota:    quota,
		revision: status.Header.GetRevision(),
		isFull:   slices.ContainsFunc(status.Errors, isNoSpace),
	}, nil
}

func (g *capacityGauge) measureWithoutStatus(ctx context.Context, quota int64) (capacity, error) {
	response, err := g.etcd.get(ctx, g.etcd.prefix+watchedKeys)
	if err != nil {
		return capacity{}, err
	}
	err = g.etcd.checkWritable(ctx)
	isFull := errors.Is(err, errEtcdFull)
	if err != nil && !isFull {
		return capacity{}, err
	}
	return capacity{size: g.metrics[sizeMetric], quota: quota, revision: response.Header.Revision, isFull: isFull}, nil
}

// readMetrics returns the size and the quota that a node shows on its clients' port, where it asks for no password.
func readMetrics(ctx context.Context, node *connection) (map[string]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, statusInterval)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, node.url()+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: node.tls.Clone()}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}

	metrics := map[string]int64{}
	lines := bufio.NewScanner(io.LimitReader(response.Body, maxMetricsBytes))
	for lines.Scan() {
		name, text, _ := strings.Cut(lines.Text(), " ")
		if name != sizeMetric && name != quotaMetric {
			continue
		}
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, err
		}
		metrics[name] = int64(value)
	}
	return metrics, lines.Err()
}
