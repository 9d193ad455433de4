import pytest

from models.errors import InputError
from streams.qtp_settings import read_qtp_settings
from streams.settings import read_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRODDEN_KAFKA", "kafka://host:9092"),
        ("TRODDEN_KAFKA", "host"),
        ("TRODDEN_REDIS", "host:6379"),
        ("TRODDEN_SITE", "My Shop"),
        ("TRODDEN_INFLUENCE", "sum"),
        ("TRODDEN_QTP_GAMMA", "1"),
        ("TRODDEN_QTP_COST", "cheap"),
        ("TRODDEN_QTP_LARGE", "10"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"{name} must be"):
        read_qtp_settings() if "QTP" in name else read_settings()


def test_an_empty_variable_is_unset(monkeypatch):
    monkeypatch.setenv("TRODDEN_KAFKA", "")
    assert read_settings().kafka is None
