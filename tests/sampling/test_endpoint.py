"""The endpoint sampler against a mock on loopback that misbehaves as real servers do."""

import logging
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from dataclasses import replace

import pytest

from erpo.errors import ErpoError, InputError
from erpo.sampling.endpoint import EndpointSampler
from erpo.sampling.endpoint_address import api_key, base_url
from erpo.sampling.sampler import Completion, Decoding, Group, Prompt

KEY = "made-up-key-0123456789"
DECODING = Decoding(max_tokens=64)


def asked(body):
    return body["messages"][0]["content"]


def answer(message, finish_reason="stop", **more):
    return 200, {"choices": [{"message": message, "finish_reason": finish_reason}], **more}


def echo(body):
    usage = {"prompt_tokens": len(asked(body)), "completion_tokens": 5}
    return answer({"content": f"{asked(body)} é\u2028 {body.get('seed')}"}, usage=usage)


def refusal(status, message):
    return status, {"error": {"message": message}}


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    monkeypatch.delenv("ERPO_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def server(mock_endpoint):
    mock_endpoint.respond = echo
    return mock_endpoint


def sample(server, texts="a", n=1, decoding=DECODING, model="coder", **options):
    sampler = EndpointSampler(model, server.url, **options)
    return list(sampler.sample([Prompt(text) for text in texts], n, decoding))


def test_groups_come_in_order_from_a_server_that_gives_one_choice(server):
    groups = sample(server, "abc", n=4)
    assert ["".join(c.text[0] for c in g.completions) for g in groups] == ["aaaa", "bbbb", "cccc"]
    assert len({body["seed"] for body in server.bodies}) == 12
    assert all("n" not in body and 0 <= body["seed"] < 2**31 for body in server.bodies)


def test_draws_depend_on_the_seed_and_not_on_the_batch(server):
    assert sample(server, "ab", n=2)[1] == sample(server, "b", n=2)[0]
    assert sample(server) != sample(server, decoding=replace(DECODING, seed=1))


def test_concurrency_is_used_across_prompts_and_bounded(server):
    together, seats = threading.Barrier(3, timeout=10), threading.Semaphore(3)

    def respond(body):
        if not seats.acquire(blocking=False):
            return refusal(400, "too many at once")
        together.wait()
        time.sleep(0.05)
        seats.release()
        return echo(body)

    server.respond = respond
    assert len(sample(server, "abcdefghi", concurrency=3)) == 9


def test_settings_and_thinking_reach_the_server(server):
    prompts = [Prompt("a", reply_start="def", stop=("x",)), Prompt("b", thinking=True)]
    list(EndpointSampler("coder", server.url).sample(prompts, 1, Decoding(7, 0.5, 0.9, 0)))
    off, on = sorted(server.bodies, key=asked)
    assert [off[k] for k in ("max_tokens", "temperature", "top_p", "top_k")] == [7, 0.5, 0.9, -1]
    assert off["chat_template_kwargs"] == {"enable_thinking": False}
    assert off["reasoning_effort"] == "none"
    assert "stop" not in off
    assert on["chat_template_kwargs"] == {"enable_thinking": True}
    assert "reasoning_effort" not in on


@pytest.mark.parametrize("status", [429, 500, 503])
def test_passing_failures_are_retried(server, status):
    server.respond = lambda body: refusal(status, "busy") if len(server.bodies) < 5 else echo(body)
    assert len(sample(server)[0].completions) == 1
    assert len(server.bodies) == 5


@pytest.mark.parametrize("status", [400, 422])
def test_refused_fields_are_left_out_from_then_on(server, status, caplog):
    def strict(body):
        if "max_tokens" in body:
            return refusal(status, "'max_tokens' is not supported; use 'max_completion_tokens'")
        unknown = body.keys() - {"model", "messages", "max_completion_tokens", "seed", "top_p"}
        return refusal(status, f"unknown field {min(unknown)}") if unknown else echo(body)

    server.respond = strict
    assert len(sample(server, n=3, concurrency=1)[0].completions) == 3
    assert [(b["max_completion_tokens"], len(b)) for b in server.bodies[-3:]] == [(64, 5)] * 3
    assert caplog.text.count("refuses `top_k`") == caplog.text.count("refuses `temperature`") == 1


@pytest.mark.parametrize("complaint", ["max_tokens > 32", "max_tokens/max_completion_tokens > 32"])
def test_the_length_limit_is_never_left_out(server, complaint):
    server.respond = lambda body: refusal(400, complaint)
    with pytest.raises(InputError, match=complaint):
        sample(server)
    assert all(b.keys() & {"max_tokens", "max_completion_tokens"} for b in server.bodies)


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (answer({"content": "x"}, "length", usage={"completion_tokens": 64}), ("x", 64, True)),
        (answer({"content": ""}, usage=None), ("", 0, False)),
        (answer({"content": None}, "content_filter"), ("", 0, False)),
        (answer({"reasoning_content": "```\nx = 1\n```"}, "length"), ("", 0, True)),
        (answer({"content": "x", "reasoning": "so"}), ("x", 0, False)),
    ],
)
def test_cut_off_empty_and_reasoning_replies(server, caplog, response, expected):
    server.respond = lambda body: response
    assert sample(server) == [Group((Completion(*expected),))]
    assert ("thinks although" in caplog.text) == ("reasoning" in str(response))


@pytest.mark.parametrize(
    "complaint", ["exceeds the available context size", "max_tokens: maximum context length is 9"]
)
def test_a_prompt_too_long_for_the_server_gets_an_empty_group(server, complaint):
    server.respond = lambda body: refusal(400, complaint) if asked(body) == "b" else echo(body)
    assert [len(group.completions) for group in sample(server, "abc", n=2)] == [2, 0, 2]


def test_a_prompt_over_our_own_limit_gets_an_empty_group(server):
    groups = sample(server, ["abc", "abcd"], decoding=replace(DECODING, max_prompt_tokens=3))
    assert [len(group.completions) for group in groups] == [1, 0]


@pytest.mark.parametrize(
    ("response", "kind", "message"),
    [
        (refusal(401, f"bad key {KEY[:12]}..."), InputError, "refused the key"),
        (refusal(403, f"{KEY} may not"), InputError, r"\[key\] may not"),
        (refusal(404, "no such model"), InputError, "no model 'codr'.* Did you mean 'coder'"),
        (refusal(500, f"crashed on {KEY}"), ErpoError, "HTTP 500.*crashed"),
        ((200, f"<html>\n\x1b[2J{KEY}"), ErpoError, r"no chat completion: <html> \[2J"),
        ((200, {"choices": []}), ErpoError, "no chat completion"),
        (answer({"content": "x"}, "error"), ErpoError, "gave up"),
    ],
)
def test_a_failure_is_one_message_without_the_key(
    server, monkeypatch, caplog, response, kind, message
):
    monkeypatch.setenv("ERPO_API_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    server.respond = lambda body: response
    with pytest.raises(ErpoError, match=message) as caught:
        sample(server, "abcdef", model="codr", concurrency=1)
    assert caught.type is kind
    assert KEY[:12] not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert {asked(body) for body in server.bodies} == {"a"}


def test_a_dead_endpoint_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        with pytest.raises(ErpoError, match=f"No answer from {url}"):
            list(EndpointSampler("coder", url).sample([Prompt("a")], 1, DECODING))


@pytest.mark.parametrize("models", [refusal(404, "none"), (200, "<html>"), (200, ["coder"])])
def test_a_server_need_not_list_its_models(server, models):
    server.models = models
    assert len(sample(server)[0].completions) == 1


def test_the_key_is_sent_and_never_stored(server, monkeypatch, tmp_path):
    monkeypatch.setenv("ERPO_API_KEY", KEY + "\n")
    sample(server, cache=tmp_path / "replies.jsonl")
    assert {headers["Authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert KEY not in (tmp_path / "replies.jsonl").read_text()


def test_openais_keys_go_to_no_other_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ADMIN_KEY", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    sample(server)
    assert KEY not in "".join(map(str, server.headers))
    assert api_key("https://api.openai.com/v1") == KEY
    assert api_key("http://api.openai.com/v1") == api_key("https://api.openai.com.test/v1") == ""


def test_a_key_that_cannot_be_a_header_is_refused(monkeypatch):
    monkeypatch.setenv("ERPO_API_KEY", f"“{KEY}”")
    with pytest.raises(InputError, match="ERPO_API_KEY holds"):
        api_key("http://server.test/v1")


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/ ", "/v1/chat/completions"])
def test_urls_as_people_type_them(ending):
    assert base_url(f"http://server.test:8080{ending}") == "http://server.test:8080/v1"


@pytest.mark.parametrize(
    "form", ["http://me:{}@a.test", "https://a.test/v1?key={}", "a.test:80/{}", "http://a.test:{}"]
)
def test_bad_urls_are_refused_without_repeating_them(form):
    with pytest.raises(InputError) as caught:
        base_url(form.format(KEY))
    assert KEY not in str(caught.value)


def test_no_reply_is_asked_for_twice(server, tmp_path):
    cache = tmp_path / "new" / "replies.jsonl"
    first = sample(server, "aba", n=2, cache=cache)
    assert len(server.bodies) == 4
    server.headers.clear()
    assert sample(server, "aba", n=2, cache=cache) == first
    assert server.headers == []
    sample(server, "ab", n=3, cache=cache)
    assert len(server.bodies) == 6
    sample(server, cache=cache, model="other")
    sample(server, cache=cache, decoding=replace(DECODING, temperature=1.0))
    assert len(server.bodies) == 8


def test_a_torn_last_line_costs_one_reply_once(server, tmp_path):
    cache = tmp_path / "replies.jsonl"
    first = sample(server, n=3, cache=cache)
    cache.write_bytes(cache.read_bytes()[:-20])
    assert sample(server, n=3, cache=cache) == sample(server, n=3, cache=cache) == first
    assert len(server.bodies) == 4


def test_an_unusable_cache_is_refused_before_any_request(server, tmp_path):
    with pytest.raises(InputError, match="cannot keep replies"):
        EndpointSampler("coder", server.url, cache=tmp_path)


def test_replies_under_way_are_kept_when_another_fails(server, tmp_path):
    together = threading.Barrier(3, timeout=10)

    def respond(body):
        together.wait()
        if asked(body) == "a":
            return refusal(400, "no")
        time.sleep(0.3)
        return echo(body)

    server.respond = respond
    with pytest.raises(InputError):
        sample(server, "abcde", concurrency=3, cache=tmp_path / "replies.jsonl")
    server.respond, server.bodies = echo, []
    sample(server, "abcde", cache=tmp_path / "replies.jsonl")
    assert sorted(map(asked, server.bodies)) == ["a", "d", "e"]


@pytest.mark.parametrize(("presses", "kept"), [(1, 2), (2, 0)])
def test_ctrl_c_keeps_replies_under_way_unless_pressed_again(server, tmp_path, presses, kept):
    together, release = threading.Barrier(3, timeout=60), threading.Event()

    def respond(body):
        together.wait()
        release.wait(60)
        return echo(body)

    server.respond = respond
    cache = tmp_path / "replies.jsonl"
    code = (
        "import pathlib, signal, sys; from erpo.sampling.endpoint import *;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "s = EndpointSampler('coder', sys.argv[1], concurrency=2, cache=pathlib.Path(sys.argv[2]));"
        "list(s.sample([Prompt('a')], 9, Decoding(8)))"
    )
    command = [sys.executable, "-c", code, server.url, cache]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        together.wait()
        child.send_signal(signal.SIGINT)
        assert "Ctrl-C again" in child.stderr.readline()
        time.sleep(0.5)
        if presses == 2:
            child.send_signal(signal.SIGINT)
            child.wait(10)
        release.set()
        child.wait(10)
    assert (len(server.bodies), cache.read_bytes().count(b"\n")) == (2, kept)
