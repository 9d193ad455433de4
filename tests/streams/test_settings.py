import pytest

from models.errors import InputError
from streams.settings import read_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRODDEN_KAFKA", "kafka://host:9092"),
        ("TRODDEN_KAFKA", "host"),
        ("TRODDEN_REDIS", "host:6379"),
        ("TRODDEN_SITE", "My Shop"),
        ("TRODDEN_INFLUENCE", "sum"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"{name} must be"):
        read_settings()


def test_an_empty_variable_is_unset(monkeypatch):
    monkeypatch.setenv("TRODDEN_KAFKA", "")
    assert read_settings().kafka is None
