BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'log','2027-01-02 11:18:34',1,X'EA5DD29F30E58DBD7EB8F5C97B99EBEC5C90CF45FF7419724E2FEA5B757896C29DB26372D778631D6D9D18C33120C88D',616389);
CREATE TABLE archive (
    stream   TEXT    NOT NULL,
    shelf    TEXT    NOT NULL,
    id       INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    body     TEXT    NOT NULL,
    PRIMARY KEY (stream, shelf, id)
) STRICT, WITHOUT ROWID;
INSERT INTO "archive" VALUES('g','done',1,10,'{"card":{"id":"t1","revision":10,"created_at":"2027-01-02T11:18:34.972Z","author":"owner","text":"Parse","priority":1,"queued":4,"spec":{"todo":{}}},"closed_at":"2027-01-02T11:18:35.001Z","closing":{"status":"done","evidence":["test:parser"]},"authors":["a1"]}');
INSERT INTO "archive" VALUES('g','turn',8,9,'{"report":{"turn":"g@8","agent":"a1","route":"deliver","reason":"todo_ready","card":"t1","started_at":"2027-01-02T11:18:34.987Z","ending":"accepted","verdict":"progress","outcome":"done","evidence":["test:parser"],"usage":{"input_tokens":700},"verified":false},"digest":[11255567478279433565,11705354765084150147]}');
INSERT INTO "archive" VALUES('g','turn',11,12,'{"report":{"turn":"g@11","agent":"a2","route":"deliver","reason":"todo_ready","card":"t2","started_at":"2027-01-02T11:18:35.004Z","ending":"accepted","verdict":"fruitless","outcome":"failed","usage":{"input_tokens":50},"verified":false,"failure":{"kind":"no_progress","message":"the agent reported `failed`"}},"digest":[1911528416211198120,13148822490057947949]}');
CREATE TABLE events (
    cursor   INTEGER PRIMARY KEY,
    stream   TEXT    NOT NULL,
    revision INTEGER NOT NULL,
    format   INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    record   TEXT    NOT NULL,
    UNIQUE (stream, revision)
) STRICT;
INSERT INTO "events" VALUES(1,'g',1,1,517326990929613750,'{"revision":1,"at":"2027-01-02T11:18:34.963Z","by":"owner","event":{"goal_created":{"objective":"Ship it","project":{"directory":"/","root":"/"},"budget":{"window":"24h","turns":200,"tokens":20000000},"policy":{"backoff":"3m","review_every":10,"unverified_turns":50,"min_interval":"0s","turn_limit":"4h","check_limit":"30m","probe_limit":"1m","idle_notice":"24h","weight":1,"confine_checks":true}}}}');
INSERT INTO "events" VALUES(2,'g',2,1,-5434015092874171400,'{"revision":2,"at":"2027-01-02T11:18:34.963Z","by":"owner","event":{"agent_registered":{"agent":"a1","profile":{}}}}');
INSERT INTO "events" VALUES(3,'g',3,1,-7393350960857278073,'{"revision":3,"at":"2027-01-02T11:18:34.963Z","by":"owner","event":{"agent_registered":{"agent":"a2","profile":{}}}}');
INSERT INTO "events" VALUES(4,'g',4,1,5331957621817459932,'{"revision":4,"at":"2027-01-02T11:18:34.972Z","by":"owner","event":{"card_added":{"id":"t1","author":"owner","text":"Parse","priority":1,"spec":{"todo":{}}}}}');
INSERT INTO "events" VALUES(5,'g',5,1,453506550171011298,'{"revision":5,"at":"2027-01-02T11:18:34.972Z","by":"owner","event":{"card_added":{"id":"t2","author":"owner","text":"Print","priority":1,"spec":{"todo":{"after":["t1"]}}}}}');
INSERT INTO "events" VALUES(6,'g',6,1,-1273629346502172697,'{"revision":6,"at":"2027-01-02T11:18:34.972Z","by":"owner","event":{"card_added":{"id":"t3","author":"owner","text":"Publish","priority":1,"spec":{"todo":{}}}}}');
INSERT INTO "events" VALUES(7,'g',7,1,-7627746889978766480,'{"revision":7,"at":"2027-01-02T11:18:34.98Z","by":"owner","event":{"card_added":{"id":"t4","author":"owner","text":"May it be published?","priority":1,"spec":{"gate":{"cover":{"card":"t3"},"purpose":"question"}}}}}');
INSERT INTO "events" VALUES(8,'g',8,1,5556861849807418816,'{"revision":8,"at":"2027-01-02T11:18:34.987Z","by":"agent","event":{"turn_started":{"agent":"a1","turn":{"revision":8,"route":"deliver","reason":"todo_ready","card":"t1","epoch":1,"started_at":"2027-01-02T11:18:34.987Z","lease":"45m","expires_at":"2027-01-02T12:03:34.987Z"}}}}');
INSERT INTO "events" VALUES(9,'g',9,1,1682714323506889637,'{"revision":9,"at":"2027-01-02T11:18:35.001Z","by":"agent","event":{"turn_ended":{"report":{"turn":"g@8","agent":"a1","route":"deliver","reason":"todo_ready","card":"t1","started_at":"2027-01-02T11:18:34.987Z","ending":"accepted","verdict":"progress","outcome":"done","evidence":["test:parser"],"usage":{"input_tokens":700},"verified":false},"digest":[11255567478279433565,11705354765084150147]}}}');
INSERT INTO "events" VALUES(10,'g',10,1,5918101146854132040,'{"revision":10,"at":"2027-01-02T11:18:35.001Z","by":"agent","event":{"card_closed":{"id":"t1","closing":{"status":"done","evidence":["test:parser"]}}}}');
INSERT INTO "events" VALUES(11,'g',11,1,-7915560286600287600,'{"revision":11,"at":"2027-01-02T11:18:35.004Z","by":"agent","event":{"turn_started":{"agent":"a2","turn":{"revision":11,"route":"deliver","reason":"todo_ready","card":"t2","epoch":1,"started_at":"2027-01-02T11:18:35.004Z","lease":"45m","expires_at":"2027-01-02T12:03:35.004Z"}}}}');
INSERT INTO "events" VALUES(12,'g',12,1,1715566758595266992,'{"revision":12,"at":"2027-01-02T11:18:35.012Z","by":"agent","event":{"turn_ended":{"report":{"turn":"g@11","agent":"a2","route":"deliver","reason":"todo_ready","card":"t2","started_at":"2027-01-02T11:18:35.004Z","ending":"accepted","verdict":"fruitless","outcome":"failed","usage":{"input_tokens":50},"verified":false,"failure":{"kind":"no_progress","message":"the agent reported `failed`"}},"digest":[1911528416211198120,13148822490057947949]}}}');
INSERT INTO "events" VALUES(13,'@daemon',1,1,8327268874182002841,'{"revision":1,"at":"2027-01-02T11:18:35.018Z","by":"owner","event":{"budget_set":{"budget":{"window":"24h","turns":100}}}}');
INSERT INTO "events" VALUES(15,'gone',2,1,-2787176942310610859,'{"revision":2,"at":"2027-01-02T11:18:35.04Z","by":"owner","event":"goal_deleted"}');
CREATE TABLE outbox (
    cursor   INTEGER PRIMARY KEY,
    body     TEXT    NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    next_at  INTEGER NOT NULL DEFAULT 0,
    error    TEXT
) STRICT;
CREATE TABLE requests (
    seq    INTEGER PRIMARY KEY,
    key    TEXT    NOT NULL UNIQUE,
    digest INTEGER NOT NULL,
    stream TEXT    NOT NULL,
    at     INTEGER NOT NULL,
    reply  TEXT
) STRICT;
INSERT INTO "requests" VALUES(1,'18f6efc15c23fb14-e3e38af9de3c81f5',9203276362000250079,'g',1798888714963,'{"goal":"g"}');
INSERT INTO "requests" VALUES(2,'18f6efc15e4ff5af-1b488203ec079106',5017930591523398973,'g',1798888714972,'{"ids":["t1","t2","t3"]}');
INSERT INTO "requests" VALUES(3,'18f6efc15e91583e-72347a4290cb8bd7',1525688354807275034,'g',1798888714980,'{"id":"t4"}');
INSERT INTO "requests" VALUES(4,'18f6efc15f41b42b-f650c2e1f1fc638d',-5655424608537939800,'g',1798888714987,'{"decision":{"goal":"g","agent":"a1","revision":7,"should_run":true,"route":"deliver","reason":"todo_ready","normal_delivery_allowed":true,"quota":{"state":"eligible","slots_spent":0,"turns":0,"tokens":0},"todo":{"id":"t1","text":"Parse","priority":1},"open_cards":4,"interaction_contract":{"kind":"bounded_delivery","user_channel":{"action_required":true,"questions":[{"id":"t4","text":"May it be published?"}]},"agent_channel":{"must_attempt":true},"cli_channel":{"next":"loopx turn claim -g g -a a1"}},"automation_liveness":{"state":"manual"},"scheduler_hint":{"action":"run_now"}},"turn":{"id":"g@8","epoch":1,"expires_at":"2027-01-02T12:03:34.987Z"},"turn_envelope":{"goal":"g","agent":"a1","turn":{"id":"g@8","epoch":1,"expires_at":"2027-01-02T12:03:34.987Z"},"route":"deliver","reason":"todo_ready","instruction":"Do this todo, or a bounded step of it. The daemon runs its check before it accepts `done`.","authority":{"workspace":"/","may":"Work in the workspace. Add todos, gates, blockers and monitors; reword or supersede todos (superseding your own ends the turn).","may_not":"Resolve a gate, loosen a check or other restriction, change protected paths, or write outside write_scopes if any are set."},"settlement":{"report":"Call submitReceipt with this turn''s id, or run: loopx turn report --turn g@8 OUTCOME","receipt":"{outcome: done|progress|no_progress|blocked|failed, summary, evidence: [\"file:PATH\"], successors?: [{text}], gates?: [{question, scope}], blocked_on?: {after|resume_at|gate|blocker}, no_followup?: why the goal needs no more, usage?}. done and progress need evidence."},"todo":{"id":"t1","priority":1,"text":"Parse"},"objective":"Ship it","peers":["a2"]}}');
INSERT INTO "requests" VALUES(5,'18f6efc16015f3c7-39e63887731f2728',-1621150057311011978,'g',1798888715001,'{"status":"accepted","replayed":false,"slot_spent":true,"verdict":"progress","next":{"goal":"g","agent":"a1","revision":10,"should_run":true,"route":"deliver","reason":"todo_ready","normal_delivery_allowed":true,"quota":{"state":"eligible","slots_spent":1,"turns":1,"tokens":700},"todo":{"id":"t2","text":"Print","priority":1},"open_cards":3,"interaction_contract":{"kind":"bounded_delivery","user_channel":{"action_required":true,"questions":[{"id":"t4","text":"May it be published?"}]},"agent_channel":{"must_attempt":true},"cli_channel":{"next":"loopx turn claim -g g -a a1"}},"automation_liveness":{"state":"manual"},"scheduler_hint":{"action":"run_now"}}}');
INSERT INTO "requests" VALUES(6,'18f6efc1604a72ec-90f2a32ffe4b2231',-1409587768068523573,'g',1798888715004,'{"decision":{"goal":"g","agent":"a2","revision":10,"should_run":true,"route":"deliver","reason":"todo_ready","normal_delivery_allowed":true,"quota":{"state":"eligible","slots_spent":1,"turns":1,"tokens":700},"todo":{"id":"t2","text":"Print","priority":1},"open_cards":3,"interaction_contract":{"kind":"bounded_delivery","user_channel":{"action_required":true,"questions":[{"id":"t4","text":"May it be published?"}]},"agent_channel":{"must_attempt":true},"cli_channel":{"next":"loopx turn claim -g g -a a2"}},"automation_liveness":{"state":"manual"},"scheduler_hint":{"action":"run_now"}},"turn":{"id":"g@11","epoch":1,"expires_at":"2027-01-02T12:03:35.004Z"},"turn_envelope":{"goal":"g","agent":"a2","turn":{"id":"g@11","epoch":1,"expires_at":"2027-01-02T12:03:35.004Z"},"route":"deliver","reason":"todo_ready","instruction":"Do this todo, or a bounded step of it. The daemon runs its check before it accepts `done`.","authority":{"workspace":"/","may":"Work in the workspace. Add todos, gates, blockers and monitors; reword or supersede todos (superseding your own ends the turn).","may_not":"Resolve a gate, loosen a check or other restriction, change protected paths, or write outside write_scopes if any are set."},"settlement":{"report":"Call submitReceipt with this turn''s id, or run: loopx turn report --turn g@11 OUTCOME","receipt":"{outcome: done|progress|no_progress|blocked|failed, summary, evidence: [\"file:PATH\"], successors?: [{text}], gates?: [{question, scope}], blocked_on?: {after|resume_at|gate|blocker}, no_followup?: why the goal needs no more, usage?}. done and progress need evidence."},"todo":{"id":"t2","priority":1,"text":"Print"},"objective":"Ship it","handoff":{"agent":"a1","card":"t1","outcome":"done","evidence":["test:parser"]},"peers":["a1"]}}');
INSERT INTO "requests" VALUES(7,'18f6efc160c95031-2b82a4dff7e3e64e',4377891635751380644,'g',1798888715012,'{"status":"accepted","replayed":false,"slot_spent":false,"verdict":"fruitless","failure":{"kind":"no_progress","message":"the agent reported `failed`"},"next":{"goal":"g","agent":"a2","revision":12,"should_run":true,"route":"deliver","reason":"todo_ready","normal_delivery_allowed":true,"quota":{"state":"eligible","slots_spent":1,"turns":2,"tokens":750},"todo":{"id":"t2","text":"Print","priority":1},"open_cards":3,"interaction_contract":{"kind":"bounded_delivery","user_channel":{"action_required":true,"questions":[{"id":"t4","text":"May it be published?"}]},"agent_channel":{"must_attempt":true},"cli_channel":{"next":"loopx turn claim -g g -a a2"}},"automation_liveness":{"state":"manual"},"scheduler_hint":{"action":"run_now"}}}');
INSERT INTO "requests" VALUES(8,'18f6efc1612227d7-4419193dbc192699',-3946299813017372909,'@daemon',1798888715018,'null');
INSERT INTO "requests" VALUES(9,'18f6efc161908dae-70d12b0397ffc1ec',-6508923618111399494,'gone',1798888715028,NULL);
INSERT INTO "requests" VALUES(10,'18f6efc162219c7b-670ea754a01dc133',2239167893885508335,'gone',1798888715040,'{"revision":2}');
CREATE TABLE snapshots (
    stream   TEXT    NOT NULL PRIMARY KEY,
    revision INTEGER NOT NULL,
    format   INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    state    TEXT    NOT NULL
) STRICT;
INSERT INTO "snapshots" VALUES('g',12,1,-1225853105129509040,'{"id":"g","revision":12,"life":"open","created_at":"2027-01-02T11:18:34.963Z","charter":{"objective":"Ship it","project":{"directory":"/","root":"/"},"budget":{"window":"24h","turns":200,"tokens":20000000},"policy":{"backoff":"3m","review_every":10,"unverified_turns":50,"min_interval":"0s","turn_limit":"4h","check_limit":"30m","probe_limit":"1m","idle_notice":"24h","weight":1,"confine_checks":true}},"approved":true,"baseline":{},"agents":{"a1":{"profile":{},"streaks":{"fruitless":0,"without_progress":0},"last_turn":{"revision":8,"ended_at":"2027-01-02T11:18:35.001Z"}},"a2":{"profile":{},"streaks":{"fruitless":1,"without_progress":1},"last_turn":{"revision":11,"ended_at":"2027-01-02T11:18:35.012Z"},"last_failure":{"kind":"no_progress","message":"the agent reported `failed`"}}},"cards":{"t2":{"id":"t2","revision":5,"created_at":"2027-01-02T11:18:34.972Z","author":"owner","text":"Print","priority":1,"queued":12,"spec":{"todo":{"after":["t1"]}},"past":{"epoch":1,"failure":{"kind":"no_progress","message":"the agent reported `failed`"}}},"t3":{"id":"t3","revision":6,"created_at":"2027-01-02T11:18:34.972Z","author":"owner","text":"Publish","priority":1,"queued":6,"spec":{"todo":{}}},"t4":{"id":"t4","revision":7,"created_at":"2027-01-02T11:18:34.98Z","author":"owner","text":"May it be published?","priority":1,"queued":7,"spec":{"gate":{"cover":{"card":"t3"},"purpose":"question"}}}},"last_card":4,"counts":{"open":3,"done":1,"superseded":0,"cancelled":0},"ledger":{"points":[["2027-01-02T11:18:34.987Z",[1,0,0,0,0]],["2027-01-02T11:18:35.001Z",[1,1,700,0,0]],["2027-01-02T11:18:35.004Z",[2,1,700,0,0]],["2027-01-02T11:18:35.012Z",[2,1,750,0,0]]]},"unverified":2,"unreviewed":1,"active_at":"2027-01-02T11:18:35.012Z","handoff":{"agent":"a1","card":"t1","outcome":"done","evidence":["test:parser"]},"marks":{"plan":7,"answer":1,"work":12,"last_turn":11},"told":{}}');
INSERT INTO "snapshots" VALUES('@daemon',1,1,5851368740645397335,'{"revision":1,"budget":{"window":"24h","turns":100},"counted_from":"2027-01-02T11:18:35.018Z","ledger":{}}');
CREATE INDEX outbox_due ON outbox (next_at);
COMMIT;
