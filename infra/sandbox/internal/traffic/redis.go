package traffic

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/jobsafety/jobsafety/domain/lab"
	"github.com/jobsafety/jobsafety/infra/internal/redislease"
)

// Redis is a go-redis hook. It records only the commands that moves use, so a
// connection's handshake, with its password, never reaches a page.
type Redis struct{}

var _ redis.Hook = Redis{}

// DialHook implements [redis.Hook].
func (Redis) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessPipelineHook implements [redis.Hook].
func (Redis) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		for _, cmd := range cmds {
			record(ctx, cmd, cmd.Err())
		}
		return err
	}
}

// ProcessHook implements [redis.Hook].
func (Redis) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		record(ctx, cmd, err)
		return err
	}
}

func record(ctx context.Context, cmd redis.Cmder, err error) {
	if t, name := from(ctx), cmd.Name(); t != nil && (name == "evalsha" || name == "eval" || name == "del") {
		t.add(lab.Exchange{Layer: lab.Coordination, Command: command(cmd), Reply: reply(cmd, err), Failed: err != nil})
		if file := redislease.ScriptName(fmt.Sprint(cmd.Args()[1])); file != "" {
			t.ran(lab.Symbol{Dir: "infra/internal/redislease", Name: "lua/" + file})
		}
	}
}

// command shows a script by the name of its file.
func command(cmd redis.Cmder) string {
	words := []string{strings.ToUpper(cmd.Name())}
	for _, arg := range cmd.Args()[1:] {
		word := fmt.Sprint(arg)
		if file := redislease.ScriptName(word); file != "" {
			word = "<" + file + ">"
		} else if strings.Contains(word, "{") { // a key
			word = "\n  " + word
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func reply(cmd redis.Cmder, err error) string {
	if errors.Is(err, redis.Nil) {
		return "(nil)"
	}
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		return refusal.Error()
	}
	if err != nil {
		return "no reply"
	}
	switch cmd := cmd.(type) {
	case *redis.Cmd:
		return fmt.Sprintf("%#v", cmd.Val())
	case *redis.IntCmd:
		return fmt.Sprint(cmd.Val())
	}
	return "OK"
}
