package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/resolver"
)

const lookupEvery = 2 * time.Second

// finder resolves a list of names over and over. gRPC's own DNS resolver takes one name, and looks again only after
// a failure and 30 seconds, so it would miss added replicas and trail a rolling restart.
type finder struct {
	targets []target
	lookup  func(ctx context.Context, host string) ([]string, error)
	stop    context.CancelFunc
}

type target struct {
	host, port string
	// ips outlast a failed lookup: health, and not DNS, says whether a replica works.
	ips []string
}

func newFinder(addrs string, lookup func(context.Context, string) ([]string, error)) (*finder, error) {
	f := &finder{lookup: lookup}
	for addr := range strings.SplitSeq(addrs, ",") {
		host, port, err := net.SplitHostPort(strings.TrimSpace(addr))
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" {
			return nil, fmt.Errorf("%q is not HOST:PORT", addr)
		}
		f.targets = append(f.targets, target{host: host, port: port})
	}
	return f, nil
}

func (*finder) Scheme() string { return "replicas" }

func (f *finder) Build(_ resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	var ctx context.Context
	ctx, f.stop = context.WithCancel(context.Background())
	go func() {
		for ticks := time.Tick(lookupEvery); ctx.Err() == nil; {
			if found, err := f.find(ctx); len(found) == 0 {
				conn.ReportError(err)
			} else {
				_ = conn.UpdateState(resolver.State{Addresses: found}) // The next round tries again.
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	}()
	return f, nil
}

func (f *finder) find(ctx context.Context) (found []resolver.Address, failures error) {
	for i := range f.targets {
		target := &f.targets[i]
		if ips, err := f.lookup(ctx, target.host); err == nil {
			target.ips = ips
		} else {
			failures = errors.Join(failures, err)
		}
		for _, ip := range target.ips {
			found = append(found, resolver.Address{Addr: net.JoinHostPort(ip, target.port), ServerName: net.JoinHostPort(target.host, target.port)})
		}
	}
	return found, failures
}

func (*finder) ResolveNow(resolver.ResolveNowOptions) {}

func (f *finder) Close() { f.stop() }
