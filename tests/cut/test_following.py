"""Each kind of statement and of schema gets the rows that it needs, or is named as not followed."""

from contextlib import ExitStack, closing
from functools import cache
from types import SimpleNamespace

import pytest

from faultcap.cut.checking import Checker
from faultcap.cut.following import Follower
from faultcap.cut.sources.opening import reader_of
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.runner import Runner
from faultcap.spec.dataset import Dataset
from faultcap.sql import statements_in
from tests.databases.targets import sql_target, tapped

pytestmark = pytest.mark.servers

BOTH = """
create table team (id int primary key, name varchar(20) unique, lead_id int);
create table person (id int primary key, team_id int, boss_id int, foreign key (team_id) references team (id));
create table seat (hall int, place int, person_id int, primary key (hall, place));
create table ticket (id int primary key, hall int, place int, foreign key (hall, place) references seat (hall, place));
create table remark (person_id int, said varchar(20));
create table ceiling_of (most int);
insert into ceiling_of values (5);
insert into team select n, concat('team', n), null from numbers;
insert into person select n, n, nullif(n - 1, 0) from numbers;
update team set lead_id = id;
alter table team add foreign key (lead_id) references person (id);
insert into seat select 1, n, n from numbers;
insert into ticket select n, 1, n from numbers where n <> 8;
insert into remark select n, 'twice' from numbers union all select n, 'twice' from numbers;
create view leader as select p.id, t.name from person p join team t on t.lead_id = p.id
"""
SCHEMAS = {
    "postgres": f"""create table numbers as select generate_series(1, 300) n; {BOTH};
create schema "Audit"; create type mood as enum ('calm', 'cross');
create table "Audit".log (id int generated always as identity, at date, mood mood, tags text[], extra jsonb, raw bytea,
  twice int generated always as (id * 2) stored, primary key (id, at)) partition by range (at);
create table "Audit".log_2026 partition of "Audit".log for values from ('2026-01-01') to ('2027-01-01');
insert into "Audit".log (at, mood, tags, extra, raw) select date '2026-01-01' + n, 'cross', array['a', n::text],
  jsonb_build_object('n', n), '\\x00ff' from numbers;
create function refuse() returns trigger language plpgsql as 'begin perform most from ceiling_of; raise ''no''; end';
create trigger guard before insert on remark for each row execute function refuse();
create function size_of(int) returns bigint language sql as 'select count(*) from person where team_id = $1';
create sequence counter""",
    "mysql": f"""create table numbers (n int);
insert into numbers with recursive up as (select 1 n union all select n + 1 from up where n < 300) select n
  from up; {BOTH};
create table log (id int auto_increment primary key, mood enum('calm', 'cross'), extra json, raw blob,
  twice int as (id * 2));
insert into log (mood, extra, raw) select 'cross', json_object('n', n), x'00ff' from numbers;
create trigger guard before insert on remark for each row set new.said = (select most from ceiling_of);
create function size_of(t int) returns int reads sql data return (select count(*) from person where team_id = t)""",
}
READS = [
    "select t.name from person p join team t on t.id = p.team_id where p.id = 150",
    "select place from ticket where id = 150",
    "select said from remark where person_id = 150",
    "select name from leader where id = 150",
    "select id, (select max(place) from seat s where s.person_id <= p.id) from person p where id in (150, 160)",
    "select id from person where id between 5 and 9 and id not in (select place from ticket)",
    "select s.place from seat s left join ticket t on t.place = s.place where t.id is null",
    "select id from person p where exists (select 1 from team t where t.lead_id = p.id and name = 'team150')",
    "with far as (select * from person where id > 100) select id from far where boss_id = 200",
    "with recursive up as (select id, boss_id from person where id = 6 union all"
    " select p.id, p.boss_id from person p join up on up.boss_id = p.id) select id from up",
    "select id from team where id = 150 union select id from person where id = 250",
    "select id as number from person order by number desc limit 3 offset 2",
    "select person_id, count(*) from remark where person_id > 298 group by 1 having count(*) > 1",
    "select x.id from (select id from (select * from team) t where id > 10) x where x.id = 200 for update",
]
OWN_READS = {
    "postgres": [
        """select * from "Audit".log where extra ->> 'n' = '150' and 'a' = any(tags)"""
        " and at < now() + interval '90 years'"
    ],
    "mysql": ["select * from log where json_extract(extra, '$.n') = 150"],
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    @cache
    def of(engine):
        system, *_ = stack.enter_context(
            tapped(Runner(sql_target(engine), "old", cache=tmp_path_factory.mktemp("cache")))
        )
        server = system.databases.servers["main"]
        real = stack.enter_context(closing(server.beside("real_one")))
        for statement in statements_in(SCHEMAS[engine], engine):
            real.fetch(statement.text)
        source = stack.enter_context(closing(reader_of(real)))
        live = stack.enter_context(closing(server.beside("live")))
        live.load_schema(source.schema())
        follower = Follower(source, live, "2026-06-01 00:00:00", 10**6)
        follower.doubts = stack.enter_context(closing(Checker(follower, live))).doubts
        return real, live, follower

    with ExitStack() as stack:
        yield of


@pytest.fixture
def follow(servers):
    def run(engine, *texts):
        real, live, follower = servers(engine)
        live.put({}, in_place_of=follower.source.catalog.tables)
        follower.rows, follower.seen, follower.bound = {}, {}, 20
        for text in texts:
            [statement] = statements_in(text, engine)
            sent = SimpleNamespace(statement=statement, parameters=(), connection=SimpleNamespace(dialect=engine))
            follower.before(SimpleNamespace(server=live), sent)
        follower.raise_failure()
        return real, live, follower

    return run


@pytest.mark.parametrize(
    ("engine", "text"), [(engine, text) for engine in SCHEMAS for text in READS + OWN_READS[engine]]
)
def test_a_read_gives_on_a_few_rows_what_it_gives_on_the_source(follow, engine, text):
    real, live, follower = follow(engine, text)

    assert sorted(live.fetch(text)) == sorted(real.fetch(text)) != []
    assert (follower.doubts(), len(follower.rows) < 60) == ([], True)


@pytest.mark.parametrize("engine", SCHEMAS)
def test_a_write_meets_the_rows_that_it_changes_collides_with_or_refers_to(follow, engine):
    upsert = (
        "on conflict (name) do update set lead_id = null"
        if engine == "postgres"
        else "on duplicate key update lead_id = null"
    )
    writes = [
        "update person set team_id = 200 where id = 100",
        f"insert into team (id, name) values (999, 'team150') {upsert}",
        "delete from seat where place = 50",
        "insert into remark values (1, 'x')",
    ]

    *_, follower = follow(engine, *writes)

    wanted = {("person", (100,)), ("team", (200,)), ("team", (150,)), ("ticket", (50,)), ("ceiling_of", (5,))}
    assert wanted <= {identity[:2] for identity in follower.rows}


@pytest.mark.parametrize("engine", SCHEMAS)
def test_a_write_is_doubted_without_the_row_that_it_refers_to(follow, engine):
    *_, follower = follow(engine, "insert into ticket values (999, 1, 150)")
    assert follower.doubts() == []

    follower.rows = {}

    assert [each.reason for each in follower.doubts()] == ["it would have met a row that was left out"]


@pytest.mark.parametrize(("engine", "error"), [("postgres", "23503"), ("mysql", "23000")])
def test_a_broken_reference_is_doubted_where_its_key_was_computed(follow, engine, error):
    *_, follower = follow(engine, "insert into ticket select id + 999, 1, id + 1 from person where id = 1")

    assert follower.doubts({None}) == []
    assert "computes the key" in follower.doubts({error})[0].reason


@pytest.mark.parametrize("engine", SCHEMAS)
def test_a_row_that_looks_wrong_only_for_want_of_another_is_doubted_and_mended(follow, engine):
    unsold = "select s.place from seat s where not exists (select 1 from ticket t where t.place = s.place)"
    *_, follower = follow(engine, "select * from seat where place = 200", unsold)

    assert [each.reason for each in follower.doubts()] == ["it gave a row that the source does not give"]
    assert follower.doubts() == []


@pytest.mark.parametrize(
    ("engine", "call"),
    [("postgres", "nextval('counter')"), ("postgres", "size_of(id)"), ("mysql", "sleep(0)"), ("mysql", "size_of(id)")],
)
def test_a_function_with_an_effect_never_reaches_the_source_and_its_statement_is_named(
    follow, engine, call, monkeypatch
):
    *_, follower = follow(engine)
    follower.ask.cache_clear()
    sent, execute = [], follower.source.execute
    monkeypatch.setattr(follower.source, "execute", lambda query: sent.append(query) or execute(query))

    follow(engine, f"select id from person where {call} >= 0", f"select {call} from team where id = 3")

    name = call.partition("(")[0]
    assert f"it calls {name}, which could have an effect" in follower.doubts()[0].reason
    assert sent
    assert not any(name in query.lower() for query in sent)


@pytest.mark.parametrize(
    ("engine", "statement"),
    [("postgres", "copy (select 1) to program 'true'"), ("mysql", "select 1 into outfile 'written'")],
)
def test_a_recipes_schema_cannot_reach_the_machine(servers, engine, statement):
    with (
        closing(servers(engine)[1].beside("untrusted")) as database,
        pytest.raises(WorkspaceError, match=r"(?i)denied|must be superuser"),
    ):
        database.load(Dataset(schema=statement))
