import pytest

from models.errors import InputError
from streams.learning import read_learning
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
        ("TRODDEN_POLICY", "best"),
        ("TRODDEN_SIMILARITY", "bert"),
        ("TRODDEN_REWARDS", "purchase"),
        ("TRODDEN_REWARDS", "purchase=nan"),
        ("TRODDEN_REWARDS", "purchase=0,5"),
        ("TRODDEN_REWARDS", "purchase=101"),
        ("TRODDEN_REWARDS", "view=1"),
        ("TRODDEN_REWARDS", "follow=0"),
        ("TRODDEN_QTP_GAMMA", "1"),
        ("TRODDEN_QTP_COST", "cheap"),
        ("TRODDEN_QTP_LARGE", "10"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"{name} must be"):
        read_qtp_settings(), read_settings(), read_learning()


def test_rewards_add_to_the_defaults(monkeypatch):
    monkeypatch.setenv("TRODDEN_REWARDS", "Order Completed = 20, purchase=.5,dislike=-2,")
    rewards = read_learning().rules.rewards
    names = "Order Completed", "purchase", "dislike", "follow"
    assert [rewards[name] for name in names] == [20, 0.5, -2, 1]


def test_the_papers_policy_has_the_papers_lambda(monkeypatch):
    monkeypatch.setenv("TRODDEN_POLICY", "paper-shared")
    assert read_learning().rules.lambda_ == 0.5


def test_an_empty_variable_is_unset(monkeypatch):
    monkeypatch.setenv("TRODDEN_KAFKA", "")
    assert read_settings().kafka is None
