package jobtx

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Limits on what one commit may enqueue.
const (
	maxEffects    = 10_000
	maxEffectKey  = 512
	maxEffectBody = 1 << 20
)

// CheckEffect refuses an effect that cannot be stored.
func CheckEffect(effect engine.Effect) error {
	switch keys := effect.Key + " " + effect.OrderingKey; {
	case effect.Provider == "" || effect.Key == "":
		return errors.New("an effect needs a provider and a key")
	case max(len(effect.Provider), len(effect.Key), len(effect.OrderingKey)) > maxEffectKey:
		return fmt.Errorf("an effect's provider and keys may have %d bytes each", maxEffectKey)
	case !utf8.ValidString(keys) || strings.ContainsRune(keys, 0):
		return fmt.Errorf("the keys of effect %q must be UTF-8, without NUL", effect.Key)
	case len(effect.Body) == 0 || len(effect.Body) > maxEffectBody:
		return fmt.Errorf("effect %q has a body of %d bytes; it needs 1 to %d", effect.Key, len(effect.Body), maxEffectBody)
	}
	return nil
}

// Enqueue adds an effect to the outbox, if the transaction commits.
func (tx *Tx) Enqueue(effect engine.Effect) error {
	switch err := CheckEffect(effect); {
	case tx.closed:
		return ErrTxClosed
	case err != nil:
		return tx.Refuse(err)
	case len(tx.effects) == maxEffects:
		return tx.Refuse(fmt.Errorf("one commit may enqueue %d effects; commit in batches", maxEffects))
	}
	effect.Body = bytes.Clone(effect.Body)
	tx.effects = append(tx.effects, effect)
	return nil
}
