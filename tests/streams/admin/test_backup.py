import asyncio
import time
from contextlib import closing
from pathlib import Path

import pytest
from redis import Redis

from tests.models.learning import contents
from tests.streams.running import (
    event,
    produce,
    redis_files,
    settled,
    start_role,
    trodden,
    values,
    with_database,
)
from trodden.models.errors import FormatError, InputError, ServiceError
from trodden.models.placements.definition import Cap, Placement
from trodden.models.recommend.visitor.storage import unpack
from trodden.streams.admin import backup, restore
from trodden.streams.admin.deleting import delete_site
from trodden.streams.config.keyring import sealed
from trodden.streams.config.secrets import ApiKeys
from trodden.streams.local.children import Children
from trodden.streams.schemas.events import milliseconds_now
from trodden.streams.store.health import read_health
from trodden.streams.store.kafka.clients import administering
from trodden.streams.store.kafka.consumer import table_of
from trodden.streams.store.kafka.erasures import Erasures, erasure_records
from trodden.streams.store.kafka.placements import BUILT_IN, Placements
from trodden.streams.store.kafka.producer import producing
from trodden.streams.store.kafka.settings import read_stored, store_keyring, store_settings
from trodden.streams.store.kafka.topics import Topic, ensure_topics
from trodden.streams.store.outages import cancel
from trodden.streams.store.replica import load_replica

CROWD = [f"v{number}" for number in range(60)]


@pytest.fixture(scope="module")
def origin(new_site):
    """A running site, in which `tablet` has logged in as `ann`."""
    site = new_site()
    with closing(Children()) as children:
        start_role(children, site, "worker")
        produce(site, Topic.EVENTS, [event(who, it) for it in "ab" for who in [*CROWD, "tablet"]])
        settled(site)
        login = {"id": "in", "type": "login", "visitor_id": "ann", "anonymous_id": "tablet"}
        produce(site, Topic.EVENTS, [login | {"timestamp": time.time()}])
        settled(site)
        yield site


@pytest.fixture(scope="module")
def file(origin, tmp_path_factory):
    path = tmp_path_factory.mktemp("backups") / "site.backup"
    done = trodden("backup", path, **origin.environment())
    assert done.returncode == 0, done.stderr
    return path


def restored(site, path):
    return asyncio.run(restore.restore(site, restore.read_backup(path)))


def stored(site, *families):
    with Redis.from_url(site.redis) as redis:
        names = [name for it in families for name in redis.keys(f"{site.name}:{it}*")]
        read = {b"string": redis.get, b"hash": redis.hgetall}
        ranked = lambda name: redis.zrange(name, 0, -1, withscores=True)  # noqa: E731
        return {
            name.decode().partition(":")[2]: read.get(redis.type(name), ranked)(name)
            for name in names
        }


async def erase(site, *ids):
    async with producing(site) as producer:
        await producer.send(erasure_records(ids, milliseconds_now()))


def visitors_of(site):
    return {name.rpartition(":")[2] for name in stored(site, "visitor")}


def on_kafka(site):
    """The topics and consumer groups that start with the site's name."""
    with administering(site) as admin:
        names = [*admin.list_topics(), *(it["group_id"] for it in admin.list_groups())]
    return {it.partition(".")[2] for it in names if it.startswith(f"{site.name}.")}


def model_of(site):
    return contents(with_database(site, load_replica).model)


def test_a_backup_is_of_one_moment_however_much_is_learned_meanwhile(
    origin, site, tmp_path, monkeypatch
):
    families = "visitor", "active", "merged"
    before, applied, model = stored(origin, *families), settled(origin).applied, model_of(origin)
    read_page, pages = backup._states_at_start, []

    async def read_page_late(database, names):
        pages.append(names)
        if len(pages) <= 2:
            views = [event(who, f"later-{len(pages)}") for who in [*CROWD, "newcomer"]]
            await asyncio.to_thread(produce, origin, Topic.EVENTS, views)
            await asyncio.to_thread(settled, origin)
        return await read_page(database, names)

    monkeypatch.setattr("trodden.streams.store.redis.database.SCAN_PAGE", 20)
    monkeypatch.setattr(backup, "_states_at_start", read_page_late)
    asyncio.run(backup.back_up(origin, tmp_path / "backup"))
    restored(site, tmp_path / "backup")

    assert settled(origin).applied == applied + 2 * 61
    assert stored(site, *families) == before
    assert (settled(site).applied, model_of(site)) == (applied, model)
    assert not stored(origin, "backup")
    with Redis.from_url(site.redis) as redis:
        assert 89 < redis.ttl(f"{site.name}:visitor:events:ann") / 86_400 <= 90


def test_a_restored_site_has_no_old_heartbeat_to_raise_an_alarm(origin, site, tmp_path):
    with Redis.from_url(origin.redis) as redis:
        redis.set(f"{origin.name}:watch:vitals", b'{"checked": 1}')
    asyncio.run(backup.back_up(origin, tmp_path / "backup"))
    restored(site, tmp_path / "backup")
    assert with_database(site, read_health).checked == 0


def test_a_visitor_who_was_erased_after_the_backup_stays_erased(origin, file, new_site, tmp_path):
    site = new_site()
    asyncio.run(erase(origin, "ann", "tablet"))
    asyncio.run(erase(site, "v0"))

    restored(site, file)

    left = {name.rpartition(":")[2] for name in stored(site, "visitor", "merged")}
    assert left - {"newcomer"} == set(CROWD[1:])
    active = {who.decode() for it in stored(site, "active").values() for who, _ in it}
    assert active == left
    assert len(Erasures(asyncio.run(table_of(site, Topic.ERASURES)))) == 3


def test_an_erasure_in_any_site_of_the_same_origin_holds_in_every_later_restore(
    file, new_site, tmp_path
):
    first, second, third, stranger = (new_site() for _ in range(4))
    restored(first, file)
    asyncio.run(backup.back_up(first, tmp_path / "of the copy"))
    restored(second, tmp_path / "of the copy")
    asyncio.run(erase(second, "v7"))
    asyncio.run(erase(stranger, "v8"))

    deleted = trodden("delete-site", second.name, **first.environment())
    restored(third, file)

    assert deleted.stdout.startswith(f"Deleted the site {second.name}.")
    assert not stored(second, "")
    assert {"v7", "v8"} & visitors_of(first) == {"v7", "v8"}
    assert {"v7", "v8"} & visitors_of(third) == {"v8"}
    assert "no site named" in trodden("delete-site", second.name, **first.environment()).stderr
    assert asyncio.run(delete_site(second, with_erasures=True)) == (True, 0)
    assert not on_kafka(second)
    assert "lower-case" in trodden("delete-site", "test-*", **first.environment()).stderr


def test_a_site_goes_back_to_a_backup_under_its_own_name(file, site, children):
    restored(site, file)
    before = settled(site).applied, model_of(site), visitors_of(site)
    start_role(children, site, "worker")
    produce(site, Topic.EVENTS, [event("after the backup", "c")])
    assert settled(site).applied == before[0] + 1
    asyncio.run(erase(site, "v9"))
    assert "is running" in trodden("restore", file, "--replace", **site.environment()).stderr
    children.stop("worker")

    done = trodden("restore", file, "--replace", **site.environment())

    assert done.returncode == 0, done.stderr
    assert (settled(site).applied, model_of(site)) == before[:2]
    assert visitors_of(site) == before[2] - {"v9"}
    assert values(site, Topic.EVENTS) == []
    assert b"after the backup" not in redis_files(site)
    start_role(children, site, "worker")
    produce(site, Topic.EVENTS, [event("v1", "d")])
    assert settled(site).applied == before[0] + 1

    children.stop("worker")
    with administering(site) as admin:
        admin.create_topics({f"{site.name}.clicks": {"num_partitions": 1, "replication_factor": 1}})
    assert {"workers", "restore-points", "settings"} < on_kafka(site)
    assert asyncio.run(delete_site(site)).kept_erasures >= 1
    assert (on_kafka(site), stored(site, "")) == ({"clicks", "erasures"}, {})


def test_placements_and_settings_go_back_with_their_site_and_go_with_it(origin, site, tmp_path):
    async def change(site, **changes):
        placements = Placements(site)
        following = asyncio.create_task(placements.follow())
        await placements.loaded.wait()
        async with producing(site) as producer:
            for name, it in changes.items():
                await (
                    placements.save(producer, name, it) if it else placements.delete(producer, name)
                )
        await cancel(following)
        await asyncio.wait([following])
        return dict(placements)

    home, path = Placement("for-you", (Cap(attribute="brand", most=2),)), tmp_path / "backup"
    asyncio.run(change(origin, home=home, dropped=home))
    asyncio.run(change(origin, next=home, dropped=None))
    asyncio.run(store_settings(origin, {"mode": "live", "holdout": "0"}))
    asyncio.run(store_settings(origin, {"holdout": None}))
    asyncio.run(store_keyring(origin, leaked := sealed(ApiKeys("leaked"), None)))
    asyncio.run(backup.back_up(origin, path))
    asyncio.run(store_settings(site, {"holdout": "0.5"}))
    asyncio.run(store_keyring(site, present := sealed(ApiKeys("present"), leaked)))
    asyncio.run(change(site, home=Placement("recent"), later=home))

    with pytest.raises(InputError, match="has data"):
        restored(site, path)
    asyncio.run(restore.restore(site, restore.read_backup(path), in_place=True))
    assert asyncio.run(change(site)) == BUILT_IN | {"home": home, "next": home}
    found = asyncio.run(read_stored(site))
    assert found.by_name == asyncio.run(read_stored(origin)).by_name
    assert (found.by_name.keys(), found.keyring) == ({"mode"}, present)

    asyncio.run(delete_site(site))
    ensure_topics(site)
    assert asyncio.run(change(site)) == BUILT_IN
    restored(site, path)
    assert asyncio.run(read_stored(site)).keyring == leaked


def test_nothing_is_ever_written_over(origin, file, site):
    content = file.read_bytes()
    with pytest.raises(InputError, match="exists"):
        asyncio.run(backup.back_up(origin, file))
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], content)
    assert file.stat().st_mode & 0o777 == 0o600

    with pytest.raises(ServiceError, match="is running"):
        restored(origin, file)
    produce(site, Topic.EVENTS, [event("waiting", "a")])
    with pytest.raises(InputError, match="has data"):
        restored(site, file)
    assert not stored(site, "")


def test_a_site_that_has_learned_nothing_leaves_no_file(site, tmp_path):
    with pytest.raises(ServiceError, match="learned nothing"):
        asyncio.run(backup.back_up(site, tmp_path / "backup"))
    assert not list(tmp_path.iterdir())


def test_an_interrupted_restore_serves_nothing_and_can_be_run_again_once(file, site, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):  # noqa: PT012
        patch.setattr(restore, "write_snapshot", None)
        restored(site, file)
    with pytest.raises(FormatError):
        model_of(site)

    restored(site, file)

    assert {"a", "b"} <= set(model_of(site)[0])
    assert unpack([stored(site, "visitor")["visitor:events:v1"]])["views"] >= 2
    with pytest.raises(InputError, match="has data"):
        restored(site, file)


def test_a_file_that_is_damaged_anywhere_is_refused(file, tmp_path):
    whole, path = file.read_bytes(), tmp_path / "copy"
    header = whole.index(b"\n") + 1
    places = [0, header, *range(header + 9, len(whole), len(whole) // 20), len(whole) - 1]
    cut = [whole[:at] for at in places]
    changed = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in places]
    for content in [*cut, *changed, whole + b"more"]:
        path.write_bytes(content)
        with pytest.raises((FormatError, InputError), match=r"damaged|not a file that"):
            restore.read_backup(path)


def test_a_newer_format_is_refused_before_any_server_is_started(file, tmp_path):
    (tmp_path / "newer").write_bytes(file.read_bytes().replace(b"format 2", b"format 3", 1))

    done = trodden("restore", tmp_path / "newer", TRODDEN_HOME=str(tmp_path / "home"))

    assert done.returncode == 1
    assert done.stderr.endswith("is in format 3. Upgrade Trodden to read it.\n")
    assert not Path(tmp_path / "home").exists()
