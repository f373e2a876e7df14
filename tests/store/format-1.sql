-- A run in format version 1. It must keep opening, so this file is never edited.
PRAGMA application_id = 1347568211;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE attempts ( -- only ever appended to
        id INTEGER PRIMARY KEY,
        series_id INTEGER NOT NULL REFERENCES series,
        case_id INTEGER NOT NULL REFERENCES cases,
        status TEXT NOT NULL,
        reason TEXT,
        structural_err REAL,
        text_err REAL,
        residue_buckets TEXT,
        witnesses TEXT,
        measures TEXT,
        measures_if_failed TEXT, -- for counting an unavailable trial as a failure
        output TEXT,
        detail TEXT,
        finished_at REAL
    );
INSERT INTO "attempts" VALUES(1,1,1,'SCORED',NULL,0.0,NULL,NULL,NULL,'{"is_hit":true,"outcome":"true_hit","latency_ms":0.0031859999580774456}',NULL,NULL,NULL,1.79817693766434502601e+09);
INSERT INTO "attempts" VALUES(2,2,1,'SOURCE_UNAVAILABLE','provider_unavailable',NULL,NULL,NULL,NULL,NULL,'{"outcome":"missed_hit"}',NULL,'down',1.79817693766507625575e+09);
INSERT INTO "attempts" VALUES(3,2,2,'CRASH','bad_output',NULL,NULL,NULL,NULL,'{"outcome":"false_hit"}',NULL,NULL,'the arm returned None; return a bool or a paribus.Verdict',1.79817693766546535488e+09);
INSERT INTO "attempts" VALUES(4,1,2,'SCORED',NULL,1.0,NULL,'{"false_hit":1}',NULL,'{"is_hit":true,"outcome":"false_hit","latency_ms":0.0019440001324255718}',NULL,NULL,NULL,1.79817693766571545604e+09);
INSERT INTO "attempts" VALUES(5,2,1,'SOURCE_UNAVAILABLE','provider_unavailable',NULL,NULL,NULL,NULL,NULL,'{"outcome":"missed_hit"}',NULL,'down',1.79817693875966596608e+09);
CREATE TABLE cases (
        id INTEGER PRIMARY KEY,
        digest BLOB NOT NULL,
        unit_id TEXT NOT NULL,
        position INTEGER, -- null when the case is not in the current experiment
        content TEXT NOT NULL
    );
INSERT INTO "cases" VALUES(1,X'58CFEDC529A529A1818ADA6D8C1A4C96','p0',0,'{"id":"p0","input":{"query_a":"a","query_b":"a","context_a":null,"context_b":null,"answer_a":null},"truth":{"is_hit":true},"tags":{"label":"EQUIV"},"cluster":"c"}');
INSERT INTO "cases" VALUES(2,X'A585B2F23B6BD5F4461DE09CEBD8CE66','p1',1,'{"id":"p1","input":{"query_a":"a","query_b":"b","context_a":null,"context_b":null,"answer_a":null},"truth":{"is_hit":false}}');
CREATE TABLE header (id INTEGER PRIMARY KEY CHECK (id = 1), content TEXT NOT NULL);
INSERT INTO "header" VALUES(1,'{"suite":"cache","scoring":{"metrics":[{"name":"accuracy","of":["accuracy"],"per":[],"kind":"mean","better":"higher","unit":"share","bounds":[0.0,1.0],"scale":1.0,"percentile":50.0,"compared":true},{"name":"precision","of":["outcome=true_hit"],"per":["outcome=true_hit","outcome=false_hit"],"kind":"ratio","better":"higher","unit":"share","bounds":[0.0,1.0],"scale":1.0,"percentile":50.0,"compared":false},{"name":"recall","of":["outcome=true_hit"],"per":["outcome=true_hit","outcome=missed_hit"],"kind":"ratio","better":"higher","unit":"share","bounds":[0.0,1.0],"scale":1.0,"percentile":50.0,"compared":true},{"name":"f1","of":["outcome=true_hit"],"per":["outcome=true_hit","outcome=false_hit","outcome=missed_hit"],"kind":"dice","better":"higher","unit":"share","bounds":[0.0,1.0],"scale":1.0,"percentile":50.0,"compared":false},{"name":"false_hit_rate","of":["outcome=false_hit"],"per":["outcome=false_hit","outcome=true_miss"],"kind":"ratio","better":"lower","unit":"share","bounds":[0.0,1.0],"scale":1.0,"percentile":50.0,"compared":true},{"name":"latency_p50_ms","of":["latency_ms"],"per":[],"kind":"percentile","better":"lower","unit":"ms","bounds":null,"scale":1.0,"percentile":50,"compared":false},{"name":"latency_p95_ms","of":["latency_ms"],"per":[],"kind":"percentile","better":"lower","unit":"ms","bounds":null,"scale":1.0,"percentile":95,"compared":false},{"name":"latency_p99_ms","of":["latency_ms"],"per":[],"kind":"percentile","better":"lower","unit":"ms","bounds":null,"scale":1.0,"percentile":99,"compared":false},{"name":"cost_usd","of":["cost_usd"],"per":[],"kind":"total","better":"lower","unit":"usd","bounds":null,"scale":1.0,"percentile":50.0,"compared":false},{"name":"cost_usd_per_1000","of":["cost_usd"],"per":[],"kind":"mean","better":"lower","unit":"usd","bounds":null,"scale":1000,"percentile":50.0,"compared":false}],"primary":"accuracy","tallies":{"outcome":["true_hit","false_hit","missed_hit","true_miss"],"tier_used":[]},"slices":["domain","label","difficulty"],"caveats":[]},"arms":[{"label":"always_hit","spec":"always_hit","settings":{},"key_parts":{"its source":"2857e8a343d2e83b4f3b1a8c7793a5c8","its spec":"5755439c19521425dc7f9978cc0010cf","the seed":"5feceb66ffc86f38d952786c6d696c79"}},{"label":"failing","spec":"arm.py:failing","settings":{},"key_parts":{"its source":"2018c870e0d86f64f31507184e2494cc","its spec":"efff50eccad31805e727da326ca668b7","the seed":"5feceb66ffc86f38d952786c6d696c79"}}],"data":"pairs.jsonl","options":{},"models":[],"repeats":1,"seed":0,"timeout":60.0,"skipped":[],"notices":[],"paribus_version":"0.1.0"}');
CREATE TABLE series ( -- one arm, as it was, with one model, in one repeat
        id INTEGER PRIMARY KEY,
        arm TEXT NOT NULL,
        arm_key TEXT NOT NULL,
        model TEXT,
        repeat INTEGER NOT NULL,
        position INTEGER, -- null when the series is not in the current experiment
        description TEXT NOT NULL
    );
INSERT INTO "series" VALUES(1,'always_hit','3c08a2a80fc67e7cfcae72818823a765',NULL,0,0,'{"label":"always_hit","spec":"always_hit","settings":{},"key_parts":{"its source":"2857e8a343d2e83b4f3b1a8c7793a5c8","its spec":"5755439c19521425dc7f9978cc0010cf","the seed":"5feceb66ffc86f38d952786c6d696c79"}}');
INSERT INTO "series" VALUES(2,'failing','f9136b3fdde187f45aec51d8d38f3188',NULL,0,1,'{"label":"failing","spec":"arm.py:failing","settings":{},"key_parts":{"its source":"2018c870e0d86f64f31507184e2494cc","its spec":"efff50eccad31805e727da326ca668b7","the seed":"5feceb66ffc86f38d952786c6d696c79"}}');
COMMIT;
