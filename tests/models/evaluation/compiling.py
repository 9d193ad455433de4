"""Compiles the peers of `evaluate`, or else each test that runs it at the start would."""

from itertools import islice

from trodden.models.evaluation.comparison import PEERS
from trodden.models.evaluation.experiments import encode_log
from trodden.models.evaluation.past import past_of
from trodden.models.evaluation.protocol import set_exam
from trodden.models.evaluation.shop import Shop

if __name__ == "__main__":
    events = encode_log(list(islice(Shop().log(crowd=5), 100)))
    past = past_of(events, set_exam(events), [])
    for peer in PEERS.values():
        peer(past, (past.following() >= 0).nonzero()[0])
