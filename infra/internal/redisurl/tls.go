package redisurl

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
)

// tlsOptions are what go-redis's URLs lack. The files are named as in redis.conf.
type tlsOptions struct{ caFile, certFile, keyFile, serverName string }

func takeTLSOptions(query url.Values) tlsOptions {
	return tlsOptions{
		caFile: take(query, "tls_ca_cert_file"), certFile: take(query, "tls_cert_file"), keyFile: take(query, "tls_key_file"),
		serverName: take(query, "tls_server_name"),
	}
}

func (o tlsOptions) apply(config *tls.Config) error {
	if config == nil {
		if o != (tlsOptions{}) {
			return errors.New("the tls_ options need a URL that begins with rediss")
		}
		return nil
	}
	// go-redis expects the first host's name of every server. With none, each is checked for the name it was dialled by.
	config.ServerName = o.serverName

	if o.caFile != "" {
		authorities, err := os.ReadFile(o.caFile)
		if err != nil {
			return fmt.Errorf("tls_ca_cert_file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("tls_ca_cert_file: %s has no certificate in PEM", o.caFile)
		}
	}
	if (o.certFile == "") != (o.keyFile == "") {
		return errors.New("tls_cert_file and tls_key_file need each other")
	}
	if o.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
		if err != nil {
			return fmt.Errorf("tls_cert_file and tls_key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return nil
}
