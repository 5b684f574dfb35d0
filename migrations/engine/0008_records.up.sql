-- Stores what the engine used to infer: what became of each tick, who is running what,
-- what each effect was promised, and whether each provider is well.

-- Replicas and jobs ------------------------------------------------------------------------------

-- Ticks and executions ---------------------------------------------------------------------------

-- Transactions -----------------------------------------------------------------------------------

-- Providers and effects --------------------------------------------------------------------------

-- The end ----------------------------------------------------------------------------------------
