// Package hostlist reads the lists of hosts in which a plan asks for a way out, and the server's config grants one.
package hostlist

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// List is where connections may go.
type List []Destination

// Destination is one port of a host.
type Destination struct {
	// Host is a lower-case name, "*." and a name, or an address in its usual form.
	Host string
	Port uint16
}

// Parse reads entries such as "example.com", "example.com:8443" and "*.example.com".
// An entry without a port allows 80 and 443.
func Parse(entries ...string) (List, error) {
	var list List
	for _, entry := range entries {
		forms := []string{entry}
		if _, _, err := net.SplitHostPort(entry); err != nil {
			host := strings.Trim(entry, "[]")
			forms = []string{net.JoinHostPort(host, "80"), net.JoinHostPort(host, "443")}
		}
		for _, form := range forms {
			name, wildcard := strings.CutPrefix(form, "*.")
			to, ok := ParseDestination(name)
			if !ok {
				return nil, fmt.Errorf("%q is not a host, a host:port or a *.domain", entry)
			}
			if wildcard {
				to.Host = "*." + to.Host
			}
			list = append(list, to)
		}
	}
	return list, nil
}

// ParseDestination reads a host and port, with no wildcard.
func ParseDestination(hostPort string) (Destination, bool) {
	const longestName = 253
	host, portText, _ := net.SplitHostPort(hostPort)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return Destination{}, false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return Destination{ip.Unmap().String(), uint16(port)}, ip.Zone() == ""
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	valid := host != "" && len(host) <= longestName && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
	return Destination{host, uint16(port)}, valid
}

func (d Destination) String() string { return net.JoinHostPort(d.Host, strconv.Itoa(int(d.Port))) }

// Allows reports whether the list has a destination, or a wildcard for all that it stands for.
func (l List) Allows(to Destination) bool {
	_, err := netip.ParseAddr(to.Host)
	isName := err != nil
	return slices.ContainsFunc(l, func(entry Destination) bool {
		suffix, wildcard := strings.CutPrefix(entry.Host, "*")
		return entry == to || wildcard && isName && entry.Port == to.Port && strings.HasSuffix(to.Host, suffix)
	})
}

// Covers reports whether the list allows all that an entry does. It covers no entry that is malformed.
func (l List) Covers(entry string) bool {
	wanted, err := Parse(entry)
	return err == nil && !slices.ContainsFunc(wanted, func(to Destination) bool { return !l.Allows(to) })
}
