package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/restjson"
)

func (s *Server) listen(ctx context.Context, flag, addr string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	s.onStop(func() error {
		_ = listener.Close() // Its server, if it got one, has closed it already.
		return nil
	})
	if s.security.serving == nil && !s.config.Plaintext && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return nil, fmt.Errorf("%s: %q is not a loopback address, so tokens would travel unencrypted: "+
			"give --tls-cert and --tls-key, or --plaintext if a proxy or a mesh adds TLS", flag, addr)
	}
	return listener, nil
}

func reachable(listener net.Listener) string {
	addr := listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		return "127.0.0.1:" + strconv.Itoa(addr.Port)
	}
	return addr.String()
}

// serve answers on both ports. On a stop, the calls in progress get callsGrace to finish.
func (s *Server) serve(calls *grpc.Server, rest http.Handler) {
	web := &http.Server{
		Handler:           rest,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    limits.Headers,
		ErrorLog:          slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
		TLSConfig:         s.security.serving.Clone(),
	}
	serveWeb := web.Serve
	if web.TLSConfig != nil {
		serveWeb = func(listener net.Listener) error { return web.ServeTLS(listener, "", "") }
		if web.TLSConfig.ClientCAs != nil {
			web.TLSConfig.ClientAuth = tls.VerifyClientCertIfGiven
			web.Handler = needCertificate(rest)
		}
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := calls.Serve(s.grpc); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			s.fail("the gRPC server", err)
		}
	})
	serving.Go(func() {
		if err := serveWeb(s.http); !errors.Is(err, http.ErrServerClosed) {
			s.fail("the HTTP server", err)
		}
	})
	s.onStop(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), callsGrace)
		defer cancel()
		context.AfterFunc(ctx, calls.Stop)
		stopped := make(chan struct{})
		go func() {
			calls.GracefulStop()
			close(stopped)
		}()
		_ = web.Shutdown(ctx) // What outlasts the grace is cut off.
		_ = web.Close()
		select {
		case <-stopped:
			serving.Wait()
		case <-ctx.Done():
		}
		return nil
	})
}

// needCertificate exempts only the probes, since Kubernetes cannot give them a certificate.
func needCertificate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.VerifiedChains) == 0 && r.URL.Path != "/healthz" && r.URL.Path != "/readyz" {
			refuse(w, fault.New(fault.Unauthorized, "this server needs a client certificate"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, refusal *fault.Error) {
	body, _ := restjson.Marshal(refusal.Body()) // A fault's body always marshals.
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Code.HTTPStatus())
	_, _ = w.Write(body)
}
