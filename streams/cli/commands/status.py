"""The command that says how the service stands."""

from trodden.models.errors import ServiceError
from trodden.streams.cli.commands.topic import describe_topic
from trodden.streams.cli.context import current_site, result_of
from trodden.streams.cli.output import NOTHING_TO_SCORE, AsJson, print_fields, print_json

_LATEST_ALARMS = 5


def status(as_json: AsJson = False) -> None:
    """Show the servers, workers, lag, counts, alarms, orders and revenue."""
    from trodden.streams.admin.status import read_status
    from trodden.streams.cli.sales import print_money, print_trial
    from trodden.streams.store.capacity import local_disk

    try:
        found = result_of(read_status(current_site()))
    except ServiceError as error:
        if full := local_disk():
            raise ServiceError(f"{full}. {error}") from None
        raise
    if as_json:
        print_json(found)
        return
    workers = ", ".join(f"process {worker.pid} on {worker.host}" for worker in found.workers)
    score = found.live_usefulness
    gone = {"Expired unlearned": found.expired, "Missing from a rebuild": found.forgotten}
    print_fields(
        {
            "Site": f"{found.site} (Trodden {found.version}, format {found.format})",
            "Kafka": found.kafka,
            "Redis": found.redis,
            "Workers": workers or "none is running",
            "Applied": f"{found.applied:,} events",
            "Set aside": f"{found.repeats:,} repeats, {found.late:,} late, "
            f"{found.impossible:,} impossible, {found.erased:,} erased, "
            f"{found.dead_letters:,} not understood",
            "Searches": f"{found.searches:,} logged, policy version {found.policy_version}",
            "Lag": ", ".join(f"{topic} {records:,}" for topic, records in found.lag.items()),
            "Served": f"{found.slates:,} slates, {found.clicks:,} clicks",
            "Live usefulness": NOTHING_TO_SCORE if score is None else f"{score:.3f}, all time",
            "Alarms": f"{sum(it.is_open for it in found.alarms)} open",
        }
        | {f"Topic {name}": describe_topic(it) for name, it in found.topics.items()}
        | {name: f"{number:,} records" for name, number in gone.items() if number}
    )
    for alarm in [it for at, it in enumerate(found.alarms) if it.is_open or at < _LATEST_ALARMS]:
        print(
            f"\n{alarm.timestamp:%Y-%m-%d %H:%M:%S} UTC, {alarm.source}, {alarm.outcome}\n  {alarm}"
        )
    print_money(found.money)
    for trial in found.trials:
        print_trial(trial)
