package redisurl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// forms follow the scheme's "redis" or "rediss".
var forms = map[mode]string{
	standalone: "://[user:password@]host[:port][/db]",
	sentinel:   "+sentinel://[user:password@]host[:port],…/master[/db]",
	cluster:    "+cluster://[user:password@]host[:port],…",
}

var (
	shape = regexp.MustCompile(`^(?i:(rediss?)(?:\+(sentinel|cluster))?)://([^/?#]*@)?([^/?#]*)(.*)$`)

	errScheme = errors.New("the URL must begin with redis://, redis+sentinel://, redis+cluster:// or unix://, or for TLS with rediss in place of redis")
	errEscape = errors.New("the URL has a character out of place; percent-encode any of @ / ? # % & + ; and space in a password")
)

// refused are go-redis options that would send commands to a replica, that repeat a part
// of the form, that NewClient sets itself, or that would undo the tls_ options.
var refused = []string{
	"replica_only", "read_only", "route_by_latency", "route_randomly", "addr", "master_name", "username", "password",
	"pool_size", "max_retries", "skip_verify",
}

// Parse reads the files that the URL names, and connects to nothing.
func Parse(text string) (Address, error) {
	if strings.HasPrefix(text, "unix:") {
		options, err := redis.ParseURL(text)
		if err != nil {
			return Address{}, errors.New("the URL is not of the form unix://[user:password@]/path[?db=N]")
		}
		return Address{mode: standalone, single: options}, nil
	}
	p, err := split(text)
	if err != nil {
		return Address{}, err
	}
	a, err := p.address()
	if err != nil {
		return Address{}, fmt.Errorf("%w; the form is %s%s", err, p.scheme, forms[p.mode])
	}
	return a, p.tls.apply(a.tls())
}

// parts is a URL with its list of hosts, which net/url cannot read, taken out.
type parts struct {
	scheme string
	mode   mode
	user   *url.Userinfo
	hosts  []string
	path   string
	query  url.Values // go-redis's options

	tls                                tlsOptions
	sentinelUsername, sentinelPassword string
}

func split(text string) (parts, error) {
	match := shape.FindStringSubmatch(text)
	if match == nil {
		return parts{}, errScheme
	}
	scheme, suffix, user, hosts, rest := strings.ToLower(match[1]), strings.ToLower(match[2]), match[3], match[4], match[5]
	// Such a character has cut a password short, and what came before it would pass for a host.
	if strings.ContainsAny(rest, "@#") {
		return parts{}, errEscape
	}
	u, err := url.Parse(scheme + "://" + user + "host" + rest)
	if err != nil {
		return parts{}, errEscape
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return parts{}, errEscape
	}
	p := parts{
		scheme: scheme, mode: cmp.Or(mode(suffix), standalone), user: u.User,
		hosts: strings.Split(hosts, ","), path: u.Path, query: query, tls: takeTLSOptions(query),
	}
	if p.mode == sentinel {
		p.sentinelUsername, p.sentinelPassword = take(query, "sentinel_username"), take(query, "sentinel_password")
	}
	return p, nil
}

func take(query url.Values, name string) string {
	defer query.Del(name)
	return query.Get(name)
}

func (p parts) address() (Address, error) {
	addrs, err := p.addrs()
	if err != nil {
		return Address{}, err
	}
	master, db, err := p.masterAndDatabase()
	if err != nil {
		return Address{}, err
	}
	plain := url.URL{Scheme: p.scheme, User: p.user, Host: addrs[0], Path: db}
	if err := p.checkOptions(plain); err != nil {
		return Address{}, err
	}
	a, err := p.mode.parse(plain, p.query)
	if err != nil {
		return Address{}, errors.New("the options do not go together")
	}
	switch p.mode {
	case sentinel:
		// go-redis gives the URL's user to the Sentinels. Here, as in the other forms, it is the data's.
		o := a.failover
		o.SentinelAddrs, o.MasterName, o.Username, o.Password = addrs, master, o.SentinelUsername, o.SentinelPassword
		o.SentinelUsername, o.SentinelPassword = p.sentinelUsername, p.sentinelPassword
	case cluster:
		a.cluster.Addrs = addrs
	default:
	}
	return a, nil
}

// parse hands a URL with one host to go-redis, whose errors may quote it.
func (m mode) parse(plain url.URL, query url.Values) (a Address, err error) {
	a.mode, plain.RawQuery = m, query.Encode()
	switch m {
	case sentinel:
		a.failover, err = redis.ParseFailoverURL(plain.String())
	case cluster:
		a.cluster, err = redis.ParseClusterURL(plain.String())
	default:
		a.single, err = redis.ParseURL(plain.String())
	}
	return a, err
}

// addrs gives each host a port.
func (p parts) addrs() (addrs []string, _ error) {
	if p.mode == standalone && len(p.hosts) > 1 {
		return nil, fmt.Errorf("several hosts need %[1]s+sentinel:// or %[1]s+cluster://", p.scheme)
	}
	usualPort := "6379"
	if p.mode == sentinel {
		usualPort = "26379"
	}
	for i, host := range p.hosts {
		u, err := url.Parse("redis://" + host)
		if err != nil || strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(host, "[") {
			return nil, fmt.Errorf("host %d is not name:port, or [address]:port for IPv6", i+1)
		}
		if u.Hostname() == "" && p.mode != standalone {
			return nil, fmt.Errorf("host %d is empty", i+1)
		}
		port := cmp.Or(u.Port(), usualPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, fmt.Errorf("the port of host %d is not from 1 to 65535", i+1)
		}
		addrs = append(addrs, net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), port))
	}
	return addrs, nil
}

func (p parts) masterAndDatabase() (master, db string, _ error) {
	db = strings.Trim(p.path, "/")
	if p.mode == sentinel {
		if master, db, _ = strings.Cut(db, "/"); master == "" {
			return "", "", errors.New("the master's name is missing")
		}
	}
	n, err := strconv.ParseUint(cmp.Or(db, "0"), 10, 31)
	if err != nil {
		return "", "", errors.New("the database is not a number")
	}
	if p.mode == cluster && n != 0 {
		return "", "", errors.New("a cluster is used with database 0 only")
	}
	return master, db, nil
}

// checkOptions tries them one at a time, to name a bad one without quoting its value.
func (p parts) checkOptions(plain url.URL) error {
	for _, name := range slices.Sorted(maps.Keys(p.query)) {
		_, err := p.mode.parse(plain, url.Values{name: p.query[name]})
		switch {
		case err == nil && !slices.Contains(refused, name):
		case p.sentinelPassword != "": // the name could be the end of it
			return errors.New("an option is not supported or has a bad value, or sentinel_password has an & that is not written %26")
		default:
			return fmt.Errorf("the option %q is not supported here, or has a bad value", name)
		}
	}
	return nil
}
