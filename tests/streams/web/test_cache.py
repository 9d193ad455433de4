"""A host's cache of one site, and all that can make it wrong."""

import asyncio
import os
import time

import pytest

from tests.models.learning import contents, learned
from tests.streams.running import with_database
from tests.streams.store.test_replica import after, commit
from trodden.models.recommend.config import LearnerConfig
from trodden.streams.admin.deleting import delete_site
from trodden.streams.jobs.snapshot import take_snapshot
from trodden.streams.schemas.items import Item
from trodden.streams.store.kafka.producer import encode, producing
from trodden.streams.store.kafka.topics import CATALOG, ensure_topics
from trodden.streams.store.replica import reset_stream
from trodden.streams.web.cache import keeping, manifest, writing
from trodden.streams.web.cache.keeping import HostCache
from trodden.streams.web.cache.manifest import MANIFEST, read_manifest
from trodden.streams.web.cache.opening import open_cache
from trodden.streams.web.cache.writing import write_cache


@pytest.fixture(scope="module")
def deltas(shop_log):
    return [step.delta for step in learned(shop_log[:2000], batch=1000)[1]]


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "site").mkdir()
    return folder


def served(deltas):
    return after(deltas, only_serving=True)


async def put(site, *item_ids):
    async with producing(site) as producer:
        await producer.send({CATALOG: [(it.encode(), encode(Item(it)), ()) for it in item_ids]})


def test_a_start_goes_on_from_it_unless_the_model_has_gone_another_way(site, folder, deltas):
    async def work(database):
        await put(site, "a")
        await commit(database, deltas[0])
        await take_snapshot(database)
        first = (await database.redis.get(database.keys.head)).decode()
        await write_cache(site, folder)
        await put(site, "b")
        await commit(database, deltas[1], 1)

        state = await open_cache(site, folder)
        assert state.catalogue.item_ids() == ["a"]
        await state.catalogue.catch_up()
        replica = await state.replica(database, LearnerConfig(shadow=True))
        assert (state.catalogue.item_ids(), replica.base) == (["a", "b"], None)
        assert (contents(replica.model), replica.model.config.shadow) == (served(deltas), True)

        old = {it.stat().st_ino for it in state.generation.iterdir()}
        await write_cache(site, folder)
        [new] = filter(os.path.isdir, folder.iterdir())
        assert old & {it.stat().st_ino for it in new.iterdir()}  # what is unchanged is shared
        assert contents(replica.model) == served(deltas)  # though its files have been deleted

        for command in reset_stream(database, first):
            await database.redis.execute_command(*command)
        state = await open_cache(site, folder)
        replica = await state.replica(database, LearnerConfig())
        assert (state.generation, contents(replica.model)) == (new, served(deltas[:1]))

    with_database(site, work)


def test_it_is_passed_over_if_it_is_damaged_old_or_of_another_release_or_topic(
    site, folder, monkeypatch, caplog
):
    async def is_used():
        state = await open_cache(site, folder)
        assert state.catalogue.item_ids() == (["a"] if state.generation else [])
        return bool(state.generation)

    async def run():
        await put(site, "a")
        await write_cache(site, folder)
        good, text = read_manifest(folder), (folder / MANIFEST).read_bytes()
        await put(site, "b")
        for field, value in [
            ("release", "another"),
            ("offset", 3),
            ("last_timestamp", good.last_timestamp - 1),
            ("read_at", time.time() - 86_400),
        ]:
            changed = read_manifest(folder)
            setattr(changed, field, value)
            (folder / MANIFEST).write_bytes(encode(changed))
            assert not await is_used(), field
            (folder / MANIFEST).write_bytes(text)

        def disk_full(*_):
            raise OSError(28, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(writing, "write_objects", disk_full)
            with pytest.raises(OSError, match="No space"):
                await write_cache(site, folder)
        assert {it.name for it in folder.iterdir()} == {MANIFEST, good.generation}
        assert await is_used()

        os.truncate(folder / good.generation / good.model_files[0].name, 10)
        assert not await is_used()
        assert ("Starting without the cache" in caplog.text, read_manifest(folder)) == (True, None)

        await delete_site(site)
        ensure_topics(site)
        await put(site, "c")
        (folder / MANIFEST).write_bytes(text.replace(b'"offset":1', b'"offset":0'))
        assert await manifest.usable_manifest(site, folder) is None

    asyncio.run(run())


def test_a_large_catalogue_has_it_written_once_there_is_a_place(
    site, tmp_path, monkeypatch, caplog
):
    async def until(probe):
        while not probe():
            await asyncio.sleep(0.02)

    async def run():
        await put(site, "a", "b")
        cache = HostCache(site)
        view = (await cache.open()).catalogue
        await view.catch_up()
        async with asyncio.timeout(300), asyncio.TaskGroup() as tasks:
            task = tasks.create_task(cache.keep_fresh(view))
            await until(lambda: "was not written" in caplog.text)
            obstacle.unlink()
            await until(lambda: list(tmp_path.glob(f"**/sites/*/{MANIFEST}")))
            task.cancel()
        assert (await HostCache(site).open()).catalogue.item_ids() == ["a", "b"]

    (obstacle := tmp_path / "cache").touch()
    monkeypatch.setattr(keeping.platformdirs, "user_cache_path", lambda _: obstacle)
    settings = {"LEAST_ITEMS": 2, "_INTERVAL": 0.02, "_AFTER_FAILURE": 0.02, "_NICENESS": 0}
    for name, value in settings.items():
        monkeypatch.setattr(keeping, name, value)
    asyncio.run(run())


def test_processes_that_start_together_wait_for_one_writing(site, tmp_path, monkeypatch):
    async def write_here(cache, _):
        writings.append(await write_cache(site, cache._folder))

    async def run():
        await put(site, "a", "b")
        return await asyncio.gather(HostCache(site).open(), HostCache(site).open())

    writings = []
    monkeypatch.setattr(keeping.platformdirs, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(keeping, "this_process", lambda: True)
    monkeypatch.setattr(keeping, "LEAST_ITEMS", 2)
    monkeypatch.setattr(HostCache, "_run_writer", write_here)
    assert [it.catalogue.item_ids() for it in asyncio.run(run())] == [["a", "b"]] * 2
    assert len(writings) == 1
