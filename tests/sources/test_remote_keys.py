"""Where the keys come from, that they are never shown, and what a failure to connect says."""

import importlib.util
import json
import logging
import sys
import time
from datetime import timedelta
from pathlib import Path

import obstore
import polars as pl
import pytest

from lazynb import LazyNBError, NaiveBayes
from lazynb.errors import redacted
from tests.conftest import lacking
from tests.s3_server import KEY, SECRET, free_port, options_for
from tests.sources.test_remote_files import content, labels

pytest_plugins = ["tests.s3_server"]
WRONG = "wrong/secret+9876543210"


def failure(call):
    """The message, once it is known that no error behind it shows a key either."""
    start = time.monotonic()
    with pytest.raises(LazyNBError) as caught:
        call()
    assert time.monotonic() - start < 20
    error = caught.value
    while error is not None:
        assert not [s for s in (KEY, SECRET, WRONG, "X-Amz-Sig") if s in f"{error} {error!r}"]
        error = error.__context__
    return str(caught.value)


@pytest.mark.parametrize("key", ["t.parquet", "t.csv", "t/*.csv"])
@pytest.mark.parametrize("fault", ["bucket", "secret", "id", "token", "endpoint", "option"])
def test_a_failure_names_its_cause(bucket, fault, key):
    port = free_port()
    changed, message = {
        "bucket": ({}, "there is no such bucket"),
        "secret": ({"aws_secret_access_key": WRONG}, "access was denied (SignatureDoesNotMatch)"),
        "id": ({"aws_access_key_id": WRONG[:5]}, "access was denied (InvalidAccessKeyId)"),
        "token": ({"aws_session_token": WRONG}, "access was denied"),
        "endpoint": (options_for(port), f"http://127.0.0.1:{port} does not answer"),
        "option": ({"aws_regoin": WRONG}, "regoin' is not a storage option"),
    }[fault]
    url = f"{bucket.url}{'-gone' if fault == 'bucket' else ''}/{key}"
    options = bucket.options | changed
    assert message in failure(lambda: labels(url, storage_options=options))
    nb = NaiveBayes(pl.read_parquet(content("AB")), "y", storage_options=options)
    assert message in failure(lambda: nb.fill(to=url))
    assert SECRET not in repr(NaiveBayes(url, "y", storage_options=options))


def test_a_missing_object(bucket):
    for url in (f"{bucket.url}/t.csv", f"{bucket.url}/t/*.csv"):
        assert failure(lambda url=url: labels(url)) == f"No file matches '{url}'."


@pytest.mark.parametrize("fault", ["secret", "endpoint"])
def test_a_failing_scan(bucket, fault):
    changed = {"aws_secret_access_key": WRONG} if fault == "secret" else options_for(free_port())
    url = bucket.put("t.parquet", content("AB"))
    scan = pl.scan_parquet(url, storage_options=bucket.options | changed | {"max_retries": 0})
    assert failure(lambda: labels(scan)).startswith("Cannot read <polars LazyFrame>")


@pytest.mark.parametrize("options", [SECRET, [("a", SECRET)], {1: SECRET}, {"a": [SECRET]}])
def test_options_of_the_wrong_type(bucket, options):
    url = bucket.put("t.csv", content("AB", "csv"))
    assert "must map" in failure(lambda: labels(url, storage_options=options))
    assert "must map" in failure(
        lambda: NaiveBayes(url, "y").classify(url, to=url, storage_options=options)
    )


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"aws_endpoint_url": "127.0.0.1:1"}, "must be a URL"),
        ({"aws_endpoint_url": "http://127.0.0.1:port"}, "Cannot read"),
        ({"aws_access_key_id": KEY + "\n"}, "aws_access_key_id holds a line break"),
        ({"max_retries": "some"}, "must be a whole number"),
        ({"aws_profile": "work"}, "a profile or keys"),
    ],
)
def test_malformed_options(bucket, changed, message):
    options = bucket.options | changed
    assert message in failure(lambda: labels(f"{bucket.url}/t.csv", storage_options=options))


@pytest.mark.parametrize(
    ("url", "keys", "endpoint"),
    [
        ("gs://b/t.csv", {"token": WRONG}, "base_url"),
        ("az://b/t.csv", {"account_name": "a", "account_key": "ZHVtbXk="}, "endpoint"),
    ],
)
def test_other_services_take_their_own_options(bucket, url, keys, endpoint):
    options = keys | {endpoint: f"http://127.0.0.1:{free_port()}", "max_retries": 0}
    message = failure(lambda: labels(url, storage_options=options))
    assert f"{options[endpoint]} does not answer" in message


def test_keys_in_the_url(bucket):
    url = f"s3://{KEY}:{SECRET}@{bucket.name}/t.csv"
    assert "do not belong" in failure(lambda: labels(url))
    assert SECRET not in repr(NaiveBayes(url, "y"))


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AWS_ENDPOINT_URL_S3"])
def test_options_in_any_spelling_come_before_the_environment(bucket, monkeypatch, variable):
    url = bucket.put("t.parquet", content("AB"))
    monkeypatch.setenv(variable, options_for(free_port())["aws_endpoint_url"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", WRONG)
    options = {
        "ENDPOINT": bucket.options["aws_endpoint_url"],
        "access_key_id": KEY,
        "secret_access_key": SECRET,
        "aws_allow_http": True,
        "max_retries": 1,
        "timeout": "30s",
    }
    assert labels(url, storage_options=options) == "AB"


def test_each_call_reads_the_environment(bucket, monkeypatch):
    nb = NaiveBayes(bucket.put("t.parquet", content("ABB")), "y")
    assert nb.predict({}) == "B"
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", WRONG)
    assert "access was denied" in failure(lambda: nb.predict({}))


@pytest.mark.parametrize("named_by", ["variable", "option"])
@pytest.mark.parametrize("expires", [False, True])
def test_a_profile_serves_listing_reading_and_writing(
    bucket, monkeypatch, tmp_path, named_by, expires
):
    if importlib.util.find_spec("boto3") is None:
        lacking("boto3 is not installed (the remote extra)")
    keys = f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}"
    if expires:
        issued = {"Version": 1, "AccessKeyId": KEY, "SecretAccessKey": SECRET}
        (tmp_path / "keys").write_text(json.dumps(issued | {"Expiration": "2100-01-01T00:00:00Z"}))
        keys = f"credential_process = cat {tmp_path / 'keys'}"
    endpoint = f"endpoint_url = {bucket.options['aws_endpoint_url']}"
    (folder := Path.home() / ".aws").mkdir()
    (folder / "config").write_text(
        f"[default]\n{endpoint}\naws_access_key_id = {KEY}\naws_secret_access_key = {WRONG}\n"
        f"[profile work]\n{endpoint}\nregion = us-east-1\n{keys}\n"
    )
    # The variable's endpoint is a closed port, so only the profile's can serve.
    monkeypatch.setenv("AWS_ENDPOINT_URL", options_for(free_port())["aws_endpoint_url"])
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    options = {"aws_profile": "work"} if named_by == "option" else None
    if options is None:
        monkeypatch.setenv("AWS_PROFILE", "work")
    bucket.put("t/1.parquet", content("AB"))
    pl.read_parquet(content("C")).write_delta(tmp_path / "up" / "d")
    bucket.put_folder(tmp_path / "up")
    NaiveBayes(f"{bucket.url}/t", "y", storage_options=options).fill(to=f"{bucket.url}/out.csv")
    assert bucket.get("out.csv") == content("AB", "csv")
    assert labels(f"{bucket.url}/d", storage_options=options) == "C"
    assert "nobody" in failure(lambda: labels(bucket.url, storage_options={"profile": "nobody"}))


def test_a_missing_library_names_the_extra(bucket, monkeypatch):
    url = bucket.put("t.parquet", content("AB"))
    monkeypatch.setitem(sys.modules, "obstore", None)
    assert "'remote' extra" in failure(lambda: labels(url))
    assert labels(pl.scan_parquet(url, storage_options=bucket.options)) == "AB"


def test_a_link_keeps_its_query_to_itself(bucket, caplog):
    caplog.set_level(logging.DEBUG, "lazynb")
    bucket.put("t.parquet", content("AB"))
    link = obstore.sign(bucket.store, "GET", "t.parquet", timedelta(hours=1))
    assert labels(link) == labels(pl.scan_parquet(link)) == "AB"
    assert "t.parquet?***" in caplog.text
    assert "X-Amz" not in caplog.text + repr(NaiveBayes(link, "y"))
    assert "t.parquet?***': access was denied" in failure(lambda: labels(link + "0"))
    failure(lambda: labels(pl.scan_parquet(link + "0")))
    assert "Cannot write" in failure(lambda: NaiveBayes(link, "y").fill(to=link))


def test_the_command_line_shows_no_key(bucket, lazynb):
    url = bucket.put("t.parquet", content("AB"))
    settings = [f"{name}={value}" for name, value in bucket.options.items()]
    flags = [f"--storage-option={setting}" for setting in settings]
    said = lazynb("predict", url, "-t", "y", "x=a", "--verbose", *flags).stderr
    assert url in said
    said += lazynb("describe", url, "-t", "y", "--storage-option", *settings, check=False).stderr
    assert "***" in said and KEY not in said and SECRET not in said


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at 'https://h/a.csv?token=k&b=2' now", "at 'https://h/a.csv?***' now"),
        ("az://c/a.csv?sv=1&sig=k", "az://c/a.csv?***"),
        ("s3://b/202?/city=Bonn/*.csv", "s3://b/202?/city=Bonn/*.csv"),
        (
            "403: <Error><Code>Denied</Code><Message>No</Message><AWSAccessKeyId>k\nk",
            "403: [Denied: No]",
        ),
    ],
)
def test_what_is_redacted(text, shown):
    assert redacted(text) == shown
