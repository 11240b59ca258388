"""The failure policy: whether a failed attempt is retried, and what is changed first."""

from datetime import datetime
from decimal import Decimal

from sweeplet.api.attempt import Attempt, NextAttempt, Trigger
from sweeplet.api.containers import memory_of
from sweeplet.api.outcomes import OWN_FAILURES
from sweeplet.api.policy import FailureRule
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Overrides, TrialStatus
from sweeplet.api.units import format_duration, format_memory, parse_duration, parse_quantity
from sweeplet.plan.attempt.verdict import LogEvidence
from sweeplet.plan.attempt.waits import run_timeout
from sweeplet.plan.trial.start_attempt import discard_checkpoint
from sweeplet.plan.trial.state_machine import Transition, transition

_MAX_AVOIDED_NODES = 16


def apply_retry_policy(
    status: TrialStatus, evidence: LogEvidence, spec: ExperimentSpec, now: datetime
) -> TrialStatus | None:
    """Return the status that retries a failed attempt, or None if the policy allows no retry."""
    policy, attempt, used = spec.failure_policy, status.attempts[-1], status.counters.retries
    rule = next((rule for rule in policy.rules if _matches(rule, attempt, evidence)), None)
    allowed = policy.retries if attempt.outcome in OWN_FAILURES or evidence.of_init else 0
    if rule and rule.retries is not None:
        allowed = rule.retries
    if used >= allowed:
        return None
    adjusted = _apply_rule(status, rule, spec) if rule else status
    return adjusted and transition(
        adjusted,
        Transition.RETRY,
        counters=adjusted.counters.but(retries=used + 1),
        next_attempt=NextAttempt(
            trigger=Trigger.RETRY,
            not_before=now + parse_duration(policy.backoff) * 2 ** min(used, 5),
        ),
    )


def _matches(rule: FailureRule, attempt: Attempt, evidence: LogEvidence) -> bool:
    return (
        rule.reason in (None, attempt.outcome)
        and (not rule.exit_codes or attempt.exit_code in rule.exit_codes)
        and (rule.log_pattern is None or evidence.find(rule.log_pattern) is not None)
    )


def _apply_rule(status: TrialStatus, rule: FailureRule, spec: ExperimentSpec) -> TrialStatus | None:
    """Apply the rule's overrides. Return None if memory or time is already at its maximum."""
    attempt, overrides = status.attempts[-1], status.overrides or Overrides()
    memory, cap = parse_quantity(memory_of(attempt.resources)), parse_quantity(rule.max_memory)
    if rule.memory_factor and memory and cap:
        if memory >= cap:
            return None
        grown = memory * Decimal(rule.memory_factor)
        overrides = overrides.but(memory=format_memory(grown) if grown < cap else rule.max_memory)
    if rule.timeout_factor and rule.max_timeout and (timeout := run_timeout(status, spec)):
        span, longest = parse_duration(timeout), parse_duration(rule.max_timeout)
        if span >= longest:
            return None
        overrides = overrides.but(timeout=format_duration(min(span * rule.timeout_factor, longest)))
    if rule.avoid_node and attempt.node and attempt.node not in overrides.avoid_nodes:
        nodes = (*overrides.avoid_nodes, attempt.node)
        overrides = overrides.but(avoid_nodes=nodes[-_MAX_AVOIDED_NODES:])
    status = status.but(overrides=None if overrides == Overrides() else overrides)
    return discard_checkpoint(status) if rule.discard_checkpoint else status
