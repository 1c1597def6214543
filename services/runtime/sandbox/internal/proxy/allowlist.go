package proxy

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/reins-dev/reins/services/runtime/internal/hostlist"
)

// Allowlist is a plan's list of hosts.
type Allowlist struct{ hostlist.List }

// ParseAllowlist reads the entries of sandbox.network.allow.
func ParseAllowlist(entries []string) (Allowlist, error) {
	list, err := hostlist.Parse(entries...)
	if err != nil {
		err = fmt.Errorf("sandbox.network.allow: %w", err)
	}
	return Allowlist{list}, err
}

// addresses returns what the list names outright. Only "localhost" counts among names.
func (l Allowlist) addresses() []netip.AddrPort {
	var named []netip.AddrPort
	for _, entry := range l.List {
		hosts := []string{entry.Host}
		if entry.Host == "localhost" {
			hosts = []string{"127.0.0.1", "::1"}
		}
		for _, host := range hosts {
			if ip, err := netip.ParseAddr(host); err == nil {
				named = append(named, netip.AddrPortFrom(ip, entry.Port))
			}
		}
	}
	return named
}

// allowsAddress keeps an allowed name, whose owner chooses what it resolves to, from leading to this machine
// or to a cloud's metadata service.
func (l Allowlist) allowsAddress(to netip.AddrPort) bool {
	ip := to.Addr().Unmap()
	if slices.Contains(l.addresses(), netip.AddrPortFrom(ip, to.Port())) {
		return true
	}
	metadata := []string{"fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "100.100.100.200", "168.63.129.16"}
	if !ip.IsGlobalUnicast() || slices.Contains(metadata, ip.String()) {
		return false
	}
	own, err := net.InterfaceAddrs()
	return err == nil && !slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}
