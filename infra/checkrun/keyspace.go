package checkrun

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/check"
	"github.com/jobsafety/jobsafety/infra/harness/proxy"
)

// eachKey makes a script that runs body for each key of each database, and returns the strings in out.
func eachKey(body string) *redis.Script {
	return redis.NewScript(`local out = {}
local function emit(...) for _, value in ipairs({...}) do out[#out + 1] = tostring(value) end end
for db = 0, 15 do
  redis.call('SELECT', db)
  for _, key in ipairs(redis.call('KEYS', '*')) do
    local name, ttl = db == 0 and key or key .. ' in database ' .. db, math.max(redis.call('PTTL', key), 0)
    ` + body + `
  end
end
return out`)
}

var (
	dumpKeys    = eachKey(`emit(db, key, ttl, redis.call('DUMP', key))`)
	restoreKeys = redis.NewScript(`redis.call('FLUSHALL')
for i = 1, #ARGV, 4 do
  redis.call('SELECT', ARGV[i])
  redis.call('RESTORE', ARGV[i + 1], ARGV[i + 2], ARGV[i + 3])
end
return 0`)
	// Keys with a TTL come whatever their number, since any of them may be the lock.
	readKeys = eachKey(`if #out < 3 * ARGV[1] or ttl > 0 and #out < 30 * ARGV[1] then
      local kind = redis.call('TYPE', key).ok
      local read = ({string = {'GETRANGE', key, 0, 199}, list = {'LRANGE', key, 0, 9}, zset = {'ZRANGE', key, 0, 9, 'WITHSCORES'},
        hash = {'HGETALL', key}, set = {'SMEMBERS', key}})[kind]
      local value = read and redis.call(unpack(read)) or 'a ' .. kind
      emit(name, ttl, type(value) == 'table' and string.sub(table.concat(value, ' '), 1, 200) or value)
    end`)
	// ageKeys takes ARGV[1] from each TTL. The other arguments are the keys to spare, each with its time of expiry.
	ageKeys = eachKey(`if ttl > 0 then
      local function id() return string.format('%s %.0f', name, redis.call('PEXPIRETIME', key)) end
      if not out.spared then
        out.spared = {}
        for i = 2, #ARGV do out.spared[ARGV[i]] = true end
      end
      if not out.spared[id()] then
        redis.call('PEXPIRE', key, string.format('%.0f', ttl - ARGV[1]))
        if ttl <= tonumber(ARGV[1]) then emit('expired', name) else emit('aged', id()) end
      end
    end`)
)

// keyspace is Redis, as the check itself reaches it.
type keyspace struct {
	client *redis.Client
	start  []any // the arguments of restoreKeys
	aged   []any // the keys that have had their jump, as ageKeys names them
}

func openKeyspace(ctx context.Context, url string) (*keyspace, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	options.ReadTimeout, options.MaxRetries = statementLimit, -1
	k := &keyspace{client: redis.NewClient(options)}
	return k, k.flush(ctx)
}

func (k *keyspace) address() proxy.Address {
	return proxy.Address{Network: k.client.Options().Network, Address: k.client.Options().Addr}
}

func (k *keyspace) flush(ctx context.Context) error { return k.client.FlushAll(ctx).Err() }

// save makes the present keys the starting ones.
func (k *keyspace) save(ctx context.Context) (err error) {
	// Otherwise each FLUSHALL would write a snapshot.
	if err := k.client.ConfigSet(ctx, "save", "").Err(); err != nil {
		return err
	}
	k.start, err = dumpKeys.Run(ctx, k.client, nil).Slice()
	return err
}

func (k *keyspace) reset(ctx context.Context) error {
	k.aged = nil
	return restoreKeys.Run(ctx, k.client, nil, k.start...).Err()
}

// age takes d from each TTL, and returns the keys that ran out. A TTL loses that only once,
// so that the jumps of a recovery cannot add up to the life of a "done" marker.
func (k *keyspace) age(ctx context.Context, d time.Duration) (expired []string, err error) {
	pairs, err := ageKeys.Run(ctx, k.client, nil, append([]any{d.Milliseconds()}, k.aged...)...).StringSlice()
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i] == "expired" {
			expired = append(expired, pairs[i+1])
		} else {
			k.aged = append(k.aged, pairs[i+1])
		}
	}
	return expired, err
}

func (k *keyspace) read(ctx context.Context) (map[string]check.Key, error) {
	triples, err := readKeys.Run(ctx, k.client, nil, maxStoredRows).StringSlice()
	keys := map[string]check.Key{}
	for i := 0; i+2 < len(triples); i += 3 {
		ms, _ := strconv.ParseFloat(triples[i+1], 64) // Lua wrote it
		keys[triples[i]] = check.Key{Value: triples[i+2], TTL: time.Duration(min(ms, 1e12)) * time.Millisecond}
	}
	return keys, err
}

// expirations counts the keys that have run out in real time.
func (k *keyspace) expirations(ctx context.Context) (string, error) {
	info := k.client.InfoMap(ctx, "stats")
	if err := info.Err(); err != nil {
		return "", fmt.Errorf("asking Redis for its statistics: %w", err)
	}
	return info.Item("Stats", "expired_keys"), nil
}
