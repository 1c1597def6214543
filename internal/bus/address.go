package bus

import (
	"crypto/x509"
	"errors"
	"net/url"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// redisClient's errors never quote the address, which may hold a password.
func redisClient(address string, roots *x509.CertPool) (*redis.Client, error) {
	malformed := errors.New("the Redis URL must look like redis[s]://[USER:PASSWORD@]HOST:PORT[/DB][?OPTION=VALUE], " +
		"with only options that go-redis knows and with special characters percent-encoded")
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" && parsed.Scheme != "unix" {
		return nil, malformed
	}
	if roots != nil && parsed.Scheme != "rediss" {
		return nil, errors.New("the Redis URL must start with rediss:// to use a certificate authority")
	}
	logging.Disable() // The library would print every failed attempt; the bus logs an outage once.
	if parsed.Query().Has("master_name") {
		options, err := redis.ParseFailoverURL(address)
		if err != nil || options.RouteByLatency || options.RouteRandomly || options.ReplicaOnly {
			return nil, malformed
		}
		if options.TLSConfig != nil {
			options.TLSConfig.RootCAs = roots
		}
		options.MaxRetries, options.DialerRetries = -1, 1
		return redis.NewFailoverClient(options), nil
	}
	options, err := redis.ParseURL(address)
	if err != nil {
		return nil, malformed
	}
	if options.TLSConfig != nil {
		options.TLSConfig.RootCAs = roots
	}
	options.MaxRetries, options.DialerRetries = -1, 1
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return redis.NewClient(options), nil
}
