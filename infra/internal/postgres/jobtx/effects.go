package jobtx

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/jobsafety/jobsafety/domain/engine"
)

// Limits on what one commit may enqueue.
const (
	maxEffects    = 10_000
	maxEffectKey  = 512
	maxEffectBody = 1 << 20
)

// Enqueue adds an effect to the outbox, if the transaction commits.
func (tx *Tx) Enqueue(effect engine.Effect) error {
	switch {
	case tx.closed:
		return ErrTxClosed
	case effect.Provider == "" || effect.Key == "":
		return tx.Refuse(errors.New("an effect needs a provider and a key"))
	case max(len(effect.Provider), len(effect.Key), len(effect.OrderingKey)) > maxEffectKey:
		return tx.Refuse(fmt.Errorf("an effect's provider and keys may have %d bytes each", maxEffectKey))
	case len(effect.Body) == 0 || len(effect.Body) > maxEffectBody:
		return tx.Refuse(fmt.Errorf("effect %q has a body of %d bytes; it needs 1 to %d", effect.Key, len(effect.Body), maxEffectBody))
	case len(tx.effects) == maxEffects:
		return tx.Refuse(fmt.Errorf("one commit may enqueue %d effects; commit in batches", maxEffects))
	}
	effect.Body = bytes.Clone(effect.Body)
	tx.effects = append(tx.effects, effect)
	return nil
}
