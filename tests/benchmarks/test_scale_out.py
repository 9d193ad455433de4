from benchmarks import scale_out
from trodden.streams.files.logs.log import scan_log


def test_the_simulated_news_is_a_log_that_can_be_replayed(tmp_path, monkeypatch):
    monkeypatch.setattr(scale_out, "VIEWS", 500)

    log = scan_log(scale_out.write_news(tmp_path / "news.csv"))

    assert len(log.whole().rows) == 500
