"""No credential that a trial prints reaches a status."""

import json

import pytest

from sweeplet.logs import MetricQuery, diagnose, excerpt, first_match, read_text
from sweeplet.terminal_text import one_line
from tests.sim.world import World, prints

LOSS = MetricQuery(metrics=("loss",))
SECRET = "s3cr3tV4lu3xyz"
QUOTES = [
    "postgresql://app:{}@db:5432/runs",
    "redis://:{}@cache",
    "s3://KEY:a/b@{}@bucket/key",
    "git+https://{}@example.com/a.git",
    "https://{}:x-oauth-basic@example.com/a.git",
    "https://app:{}",
    "https://b.example.com/o?X-Amz-Expires=60&X-Amz-Signature={}",
    "Max retries exceeded with url: /c/b?sv=2022&amp;sig={}%3D (Caused by None)",
    "https://example.com/data?access_token={}&page=2",
    "https://example.com/data?x={}0123456789",
    "https://hooks.slack.com/services/T0/B0/{}",
    "AccountName=a;AccountKey={}==;Suffix=b",
    "host=db password={} port=1",
    "{{'Authorization': 'Bearer {}'}}",
    '{{"api_key": "a {}"}}',
    "Command '['login', '--token', '{}']' failed",
    "Invalid token: {}",
    "GITLAB_TOKEN={}",
    "curl -fsS -u bob:{} https://example.com",
    "Command '['curl', '--user', 'bob:{}', 'https://example.com']' failed",
    "cannot follow https%3A%2F%2Fbob%3A{}%40example.com",
    "bad hf_{}aaaaaaaaaaaaaaaaaaaa",
]


@pytest.mark.parametrize("quote", QUOTES)
def test_a_secret_is_masked_wherever_its_line_is_quoted_or_cut(quote):
    record = {"sweeplet": 1, "exception": {"type": "OSError", "message": quote.format(SECRET)}}
    shown = [diagnose(tail="", message=json.dumps(record), exit_code=1)]
    for padding in (0, 30, 170, 260, 365):
        line = f"OSError: {'.' * padding} {quote.format(SECRET)}"
        crash = f'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n{line}'
        shown += [diagnose(tail=tail, message="", exit_code=1) for tail in (line, crash)]
        shown += [excerpt(line), one_line(line), first_match("OSError", line)]
        shown += [first_match(".$", line), read_text(LOSS, f"loss=1ms {line}")]
    assert SECRET[:4] not in repr(shown)
    assert SECRET[-4:] not in repr(shown)


def test_a_url_keeps_what_explains_the_error():
    url = "403 for https://{}@example.com/a.bin?version=3&sig={}"
    assert one_line(url.format("me:pw", "abc")) == url.format("***", "***")


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost:8080/@scope/a?page=2",
        "tcp://leader:29500",
        "docker run -u 1000:1000 --user root:root",
        "python -u train.py:main",
        "http://[::1]:80/a me@example.com",
        "abfss://container@account.dfs.example.com/a",
        "docker://ubuntu:22.04@sha256:0123",
        "KeyError: 'password'",
        "pad_token='</s>' max_tokens=512 token=5",
        'secret "wandb" not found',
        "Unexpected token: identifier",
        "password: authentication failed",
    ],
)
def test_other_text_stays(text):
    assert one_line(text) == text


def test_no_object_holds_the_secret_of_a_failed_trial():
    with World() as world:
        world.train_with(
            prints(f"fatal: cannot read https://me:{SECRET}@example.com/a", exit_code=1)
        )
        world.apply()
        status = world.finish()
        assert world.trial().failure.message == "fatal: cannot read https://***@example.com/a"
        assert SECRET not in repr([status, world.trials()])
