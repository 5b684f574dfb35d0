package redisurl

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
)

// forms follow the scheme's "redis" or "rediss".
var forms = map[mode]string{
	standalone: "://[user:password@]host[:port][/db]",
	sentinel:   "+sentinel://[user:password@]host[:port],…/master[/db]",
	cluster:    "+cluster://[user:password@]host[:port],…",
}

// shape takes out the list of hosts, which net/url cannot read.
var shape = regexp.MustCompile(`^(?i:(rediss?)(?:\+(sentinel|cluster))?)://([^/?#]*@)?([^/?#]*)(.*)$`)

// refused are go-redis options that would send commands to a replica, that repeat a part
// of the form, that NewClient sets itself, or that would undo the tls_ options.
var refused = []string{
	"replica_only", "read_only", "route_by_latency", "route_randomly", "addr", "master_name", "username", "password",
	"pool_size", "max_retries", "skip_verify",
}

// Parse reads the files that the URL names, and connects to nothing.
func Parse(text string) (a Address, _ error) {
	if strings.HasPrefix(text, "unix:") {
		options, err := redis.ParseURL(text)
		if err != nil {
			return a, errors.New("the URL is not of the form unix://[user:password@]/path[?db=N]")
		}
		return Address{scheme: "redis", mode: standalone, hosts: []string{options.Addr}, single: options}, nil
	}
	match := shape.FindStringSubmatch(text)
	if match == nil {
		return a, errors.New("the URL must begin with redis://, redis+sentinel://, redis+cluster:// or unix://, or for TLS with rediss in place of redis")
	}
	a.scheme, a.mode = strings.ToLower(match[1]), cmp.Or(mode(strings.ToLower(match[2])), standalone)
	user, hosts, rest := match[3], match[4], match[5]

	// A later @ or # means that a password was cut short, and its beginning would pass for a host.
	u, err := url.Parse(a.scheme + "://" + user + "host" + rest)
	if err != nil || strings.ContainsAny(rest, "@#") {
		return a, errors.New("the URL has a character out of place; percent-encode any of @ / ? # % & + ; and space in a password")
	}
	if a.hosts, err = a.withPorts(strings.Split(hosts, ",")); err == nil {
		err = a.readOptions(u)
	}
	if err != nil {
		return a, fmt.Errorf("%w; the form is %s%s", err, a.scheme, forms[a.mode])
	}
	return a, nil
}

func (a *Address) withPorts(hosts []string) ([]string, error) {
	if a.mode == standalone && len(hosts) > 1 {
		return nil, fmt.Errorf("several hosts need %[1]s+sentinel:// or %[1]s+cluster://", a.scheme)
	}
	usualPort := "6379"
	if a.mode == sentinel {
		usualPort = "26379"
	}
	for i, host := range hosts {
		u, err := url.Parse("redis://" + host)
		if err != nil || strings.Count(host, ":") > 1 && host[0] != '[' || u.Hostname() == "" && a.mode != standalone {
			return nil, fmt.Errorf("host %d is not name:port, or [address]:port for IPv6", i+1)
		}
		hosts[i] = net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), usualPort))
	}
	return hosts, nil
}

// readOptions takes out of u what go-redis does not know, and hands it the rest.
func (a *Address) readOptions(u *url.URL) error {
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return errors.New("percent-encode any of % & + ; and space in an option")
	}
	for _, name := range refused {
		if query.Has(name) {
			return fmt.Errorf("the option %q is not supported", name)
		}
	}
	files, db := takeTLSOptions(query), strings.Trim(u.Path, "/")
	var master, sentinelUsername, sentinelPassword string
	if a.mode == sentinel {
		sentinelUsername, sentinelPassword = take(query, "sentinel_username"), take(query, "sentinel_password")
		if master, db, _ = strings.Cut(db, "/"); master == "" {
			return errors.New("the master's name is missing")
		}
	}
	if a.mode == cluster && db != "" && db != "0" {
		return errors.New("a cluster is used with database 0 only")
	}
	u.Host, u.Path, u.RawQuery = a.hosts[0], db, query.Encode()

	var secure *tls.Config
	switch a.mode {
	case sentinel:
		if a.failover, err = redis.ParseFailoverURL(u.String()); err == nil {
			// go-redis gives the URL's user to the Sentinels. Here, as in the other forms, it is the data's.
			o := a.failover
			o.MasterName, o.Username, o.Password = master, o.SentinelUsername, o.SentinelPassword
			o.SentinelUsername, o.SentinelPassword, secure = sentinelUsername, sentinelPassword, o.TLSConfig
		} else if sentinelPassword != "" { // go-redis would quote the end of it as an option
			err = errors.New("the database or an option is wrong, or sentinel_password has an & that is not written %26")
		}
	case cluster:
		if a.cluster, err = redis.ParseClusterURL(u.String()); err == nil {
			secure = a.cluster.TLSConfig
		}
	default:
		if a.single, err = redis.ParseURL(u.String()); err == nil {
			secure = a.single.TLSConfig
		}
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	if err != nil {
		return err
	}
	return files.apply(secure)
}

func take(query url.Values, name string) string {
	defer query.Del(name)
	return query.Get(name)
}
