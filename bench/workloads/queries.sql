create table t(a integer primary key, b text, c real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000)
insert into t select i, printf('%x', i * 2654435761 % 1000003), i * 0.5 from n;
create index by_b on t(b);
select count(*), sum(c), max(b) from t where b like '%a%';
select substr(b, 1, 2) k, count(*), avg(c) from t group by k order by 2 desc, 1 limit 10;
select count(*) from t x join t y on x.b = y.b;
select sum(r) from (select rank() over (partition by a % 100 order by b) r from t);
update t set c = c + length(json_object('b', b)) where a % 3 = 0;
delete from t where a % 7 = 0;
select total(c) from t;
pragma integrity_check;
