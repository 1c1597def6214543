package proxy

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Allowlist is a plan's list of hosts.
type Allowlist []destination

type destination struct {
	// host is a lower-case name, "*." and a name, or an address in its usual form.
	host string
	port uint16
}

// ParseAllowlist reads entries such as "example.com", "example.com:8443" and "*.example.com".
// An entry without a port allows 80 and 443.
func ParseAllowlist(entries []string) (Allowlist, error) {
	var list Allowlist
	for _, entry := range entries {
		forms := []string{entry}
		if _, _, err := net.SplitHostPort(entry); err != nil {
			host := strings.Trim(entry, "[]")
			forms = []string{net.JoinHostPort(host, "80"), net.JoinHostPort(host, "443")}
		}
		for _, form := range forms {
			name, wildcard := strings.CutPrefix(form, "*.")
			to, ok := parseDestination(name)
			if !ok {
				return nil, fmt.Errorf("sandbox.network.allow: %q is not a host, a host:port or a *.domain", entry)
			}
			if wildcard {
				to.host = "*." + to.host
			}
			list = append(list, to)
		}
	}
	return list, nil
}

func parseDestination(hostPort string) (destination, bool) {
	const longestName = 253
	host, portText, _ := net.SplitHostPort(hostPort)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return destination{}, false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return destination{ip.Unmap().String(), uint16(port)}, ip.Zone() == ""
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	valid := host != "" && len(host) <= longestName && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
	return destination{host, uint16(port)}, valid
}

func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(int(d.port))) }

func (l Allowlist) allows(to destination) bool {
	_, err := netip.ParseAddr(to.host)
	isName := err != nil
	return slices.ContainsFunc(l, func(entry destination) bool {
		suffix, wildcard := strings.CutPrefix(entry.host, "*")
		return entry == to || wildcard && isName && entry.port == to.port && strings.HasSuffix(to.host, suffix)
	})
}

// addresses returns what the list names outright. Only "localhost" counts among names.
func (l Allowlist) addresses() []netip.AddrPort {
	var named []netip.AddrPort
	for _, entry := range l {
		hosts := []string{entry.host}
		if entry.host == "localhost" {
			hosts = []string{"127.0.0.1", "::1"}
		}
		for _, host := range hosts {
			if ip, err := netip.ParseAddr(host); err == nil {
				named = append(named, netip.AddrPortFrom(ip, entry.port))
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
