BEGIN TRANSACTION;
CREATE TABLE changes (
    id INTEGER PRIMARY KEY, path TEXT, label TEXT, start INTEGER, removed BLOB, inserted BLOB,
    undone INTEGER);
INSERT INTO "changes" VALUES(1,'notebook.md','learn from oldest',0,X'',X'2323205461736B3A206F6C646573740A0A2D205468652066756E6374696F6E206D7573742072657475726E202D3120666F7220616E20656D707479206C6973742E0A20202D2057656E742077726F6E673A206F6C64657374285B5D29207261697365642056616C75654572726F723A206D617828292061726720697320616E20656D7074792073657175656E6365206174206072657475726E206D6178286167657329603B206578706563746564202D310A20202D2046726F6D3A206F6C646573742C20747269616C20310A',0);
INSERT INTO "changes" VALUES(2,'notebook.md','widen to Tag: census',5,X'736B3A206F6C64657374',X'673A2063656E737573',0);
CREATE TABLE events (id INTEGER PRIMARY KEY, run INTEGER, kind TEXT, task TEXT, json TEXT);
INSERT INTO "events" VALUES(1,1,'task_started','oldest','{"event": "task_started", "task": "oldest", "trial": 0, "max_trials": 3}');
INSERT INTO "events" VALUES(2,1,'trial_started','oldest','{"event": "trial_started", "task": "oldest", "trial": 1, "lessons": [], "seed": 1120464061, "temperature": 0.0}');
INSERT INTO "events" VALUES(3,1,'prompt','oldest','{"event": "prompt", "task": "oldest", "trial": 1, "role": "actor", "messages": [{"role": "system", "content": "You write python code. Reply with one code block and nothing else."}, {"role": "user", "content": "Complete this function:\ndef oldest(ages):\n    ''Return the highest age.''"}], "tokens": 63, "context": 2048}');
INSERT INTO "events" VALUES(4,1,'reply','oldest','{"event": "reply", "task": "oldest", "trial": 1, "role": "actor", "text": "```python\ndef oldest(ages):\n    return max(ages)\n```", "thinking": "", "prompt_tokens": 50, "reply_tokens": 10, "computed_tokens": null, "seconds": 0.012}');
INSERT INTO "events" VALUES(5,1,'attempt','oldest','{"event": "attempt", "task": "oldest", "trial": 1, "trajectory": {"reply": "```python\ndef oldest(ages):\n    return max(ages)\n```", "answer": "def oldest(ages):\n    return max(ages)\n", "steps": [], "won": false, "reward": 0.0, "stuck": ""}}');
INSERT INTO "events" VALUES(6,1,'verdict','oldest','{"event": "verdict", "task": "oldest", "trial": 1, "status": "fail", "score": 0.5, "feedback": "oldest([]) raised ValueError: max() arg is an empty sequence at `return max(ages)`; expected -1\nWhat differs: For an empty list the function must return -1.", "checks": [{"name": "oldest([3, 7]) == 7", "passed": true, "detail": "", "inputs": ["[3, 7]"], "expected": "7", "got": "7"}, {"name": "oldest([]) == -1", "passed": false, "detail": "oldest([]) raised ValueError: max() arg is an empty sequence at `return max(ages)`; expected -1", "inputs": ["[]"], "expected": "-1", "got": ""}], "opinion": false, "rules": ["For an empty list the function must return -1."], "signal": "tests", "tokens": 60}');
INSERT INTO "events" VALUES(7,1,'prompt','oldest','{"event": "prompt", "task": "oldest", "trial": 1, "role": "reflector", "messages": [{"role": "system", "content": "You study a failed attempt and say briefly how to do better."}, {"role": "user", "content": "Complete this function:\ndef oldest(ages):\n    ''Return the highest age.''\n\nA failed attempt:\ndef oldest(ages):\n    return max(ages)\n\n\nWhat went wrong:\noldest([]) raised ValueError: max() arg is an empty sequence at `return max(ages)`; expected -1\nWhat differs: For an empty list the function must return -1.\n\nWrite one general rule that would have prevented this failure, in one sentence that begins \"The function must\"."}], "tokens": 177, "context": 2048}');
INSERT INTO "events" VALUES(8,1,'reply','oldest','{"event": "reply", "task": "oldest", "trial": 1, "role": "reflector", "text": "The function must return -1 for an empty list.", "thinking": "", "prompt_tokens": 50, "reply_tokens": 10, "computed_tokens": null, "seconds": 0.024}');
INSERT INTO "events" VALUES(9,1,'lesson','oldest','{"event": "lesson", "task": "oldest", "trial": 1, "id": "c52b05567d", "text": "The function must return -1 for an empty list.", "scope": "Task: oldest", "saved": true}');
INSERT INTO "events" VALUES(10,1,'trial_started','oldest','{"event": "trial_started", "task": "oldest", "trial": 2, "lessons": [{"id": "c52b05567d", "text": "The function must return -1 for an empty list.", "why": "drafted for this failure"}], "seed": 1465795932, "temperature": 0.0}');
INSERT INTO "events" VALUES(11,1,'prompt','oldest','{"event": "prompt", "task": "oldest", "trial": 2, "role": "actor", "messages": [{"role": "system", "content": "You write python code. Reply with one code block and nothing else."}, {"role": "user", "content": "Complete this function:\ndef oldest(ages):\n    ''Return the highest age.''\n\nImportant: The function must return -1 for an empty list."}], "tokens": 83, "context": 2048}');
INSERT INTO "events" VALUES(12,1,'reply','oldest','{"event": "reply", "task": "oldest", "trial": 2, "role": "actor", "text": "```python\ndef oldest(ages):\n    return max(ages, default=-1)\n```", "thinking": "", "prompt_tokens": 50, "reply_tokens": 10, "computed_tokens": null, "seconds": 0.019}');
INSERT INTO "events" VALUES(13,1,'attempt','oldest','{"event": "attempt", "task": "oldest", "trial": 2, "trajectory": {"reply": "```python\ndef oldest(ages):\n    return max(ages, default=-1)\n```", "answer": "def oldest(ages):\n    return max(ages, default=-1)\n", "steps": [], "won": false, "reward": 0.0, "stuck": ""}}');
INSERT INTO "events" VALUES(14,1,'verdict','oldest','{"event": "verdict", "task": "oldest", "trial": 2, "status": "pass", "score": 1.0, "feedback": "", "checks": [{"name": "oldest([3, 7]) == 7", "passed": true, "detail": "", "inputs": ["[3, 7]"], "expected": "7", "got": "7"}, {"name": "oldest([]) == -1", "passed": true, "detail": "", "inputs": ["[]"], "expected": "-1", "got": "-1"}], "opinion": false, "rules": [], "signal": "tests", "tokens": 180}');
INSERT INTO "events" VALUES(15,1,'lesson_moved','oldest','{"event": "lesson_moved", "task": "oldest", "trial": 2, "id": "c52b05567d", "text": "The function must return -1 for an empty list.", "scope": "Tag: census"}');
INSERT INTO "events" VALUES(16,1,'task_finished','oldest','{"event": "task_finished", "task": "oldest", "solved": true, "trials": 2, "tokens": 180, "seconds": 0.585, "ended_by": "pass", "signal": "tests", "kept_trial": 2, "kept_passed": true, "hidden_passed": true, "answer": "def oldest(ages):\n    return max(ages, default=-1)\n"}');
INSERT INTO "events" VALUES(17,1,'task_started','youngest','{"event": "task_started", "task": "youngest", "trial": 0, "max_trials": 3}');
INSERT INTO "events" VALUES(18,1,'trial_started','youngest','{"event": "trial_started", "task": "youngest", "trial": 1, "lessons": [{"id": "c52b05567d", "text": "The function must return -1 for an empty list.", "why": "learned under Tag: census; used 1\u00d7, 1 passed"}], "seed": 905396846, "temperature": 0.0}');
INSERT INTO "events" VALUES(19,1,'prompt','youngest','{"event": "prompt", "task": "youngest", "trial": 1, "role": "actor", "messages": [{"role": "system", "content": "You write python code. Reply with one code block and nothing else."}, {"role": "user", "content": "Complete this function:\ndef youngest(ages):\n    ''Return the lowest age.''\n\nImportant: The function must return -1 for an empty list."}], "tokens": 83, "context": 2048}');
INSERT INTO "events" VALUES(20,1,'reply','youngest','{"event": "reply", "task": "youngest", "trial": 1, "role": "actor", "text": "```python\ndef youngest(ages):\n    return min(ages, default=-1)\n```", "thinking": "", "prompt_tokens": 50, "reply_tokens": 10, "computed_tokens": null, "seconds": 0.018}');
INSERT INTO "events" VALUES(21,1,'attempt','youngest','{"event": "attempt", "task": "youngest", "trial": 1, "trajectory": {"reply": "```python\ndef youngest(ages):\n    return min(ages, default=-1)\n```", "answer": "def youngest(ages):\n    return min(ages, default=-1)\n", "steps": [], "won": false, "reward": 0.0, "stuck": ""}}');
INSERT INTO "events" VALUES(22,1,'verdict','youngest','{"event": "verdict", "task": "youngest", "trial": 1, "status": "pass", "score": 1.0, "feedback": "", "checks": [{"name": "youngest([3, 7]) == 3", "passed": true, "detail": "", "inputs": ["[3, 7]"], "expected": "3", "got": "3"}, {"name": "youngest([]) == -1", "passed": true, "detail": "", "inputs": ["[]"], "expected": "-1", "got": "-1"}], "opinion": false, "rules": [], "signal": "tests", "tokens": 60}');
INSERT INTO "events" VALUES(23,1,'task_finished','youngest','{"event": "task_finished", "task": "youngest", "solved": true, "trials": 1, "tokens": 60, "seconds": 0.073, "ended_by": "pass", "signal": "tests", "kept_trial": 1, "kept_passed": true, "hidden_passed": null, "answer": "def youngest(ages):\n    return min(ages, default=-1)\n"}');
INSERT INTO "events" VALUES(24,1,'summary','','{"event": "summary", "tasks": 2, "solved": 2, "tokens": 240, "seconds": 0.661, "errors": 0, "false_passes": 0, "false_fails": 0, "graded": 1, "halted": false}');
CREATE TABLE graves (
    path TEXT, lesson TEXT, offered INTEGER, json TEXT, PRIMARY KEY (path, lesson));
CREATE TABLE measurements (
    lesson TEXT, model TEXT, task TEXT, sample TEXT, passed_with INTEGER, passed_without INTEGER,
    PRIMARY KEY (lesson, model, task, sample));
INSERT INTO "measurements" VALUES('c52b05567d','ollama:mock','oldest','first',1,0);
INSERT INTO "measurements" VALUES('c52b05567d','ollama:mock','youngest','first',1,0);
CREATE TABLE notebooks (path TEXT PRIMARY KEY, content BLOB, unseen TEXT);
INSERT INTO "notebooks" VALUES('notebook.md',X'2323205461673A2063656E7375730A0A2D205468652066756E6374696F6E206D7573742072657475726E202D3120666F7220616E20656D707479206C6973742E0A20202D2057656E742077726F6E673A206F6C64657374285B5D29207261697365642056616C75654572726F723A206D617828292061726720697320616E20656D7074792073657175656E6365206174206072657475726E206D6178286167657329603B206578706563746564202D310A20202D2046726F6D3A206F6C646573742C20747269616C20310A','["c52b05567d"]');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, started TEXT, parent INTEGER, label TEXT, plan TEXT,
    model TEXT, digest TEXT, notebook_version TEXT);
INSERT INTO "runs" VALUES(1,'2026-12-25T15:11:53+00:00',NULL,'tasks.toml','{"sources": {"files": ["tasks.toml"], "typed": [], "limit": null, "only": []}, "settings": {"format": 1, "model": "ollama:mock", "reflector_model": null, "judge_model": null, "url": null, "notebook": null, "strategy": "auto", "max_trials": 3, "max_tokens": null, "max_seconds": null, "reply_tokens": null, "learn": true, "seed": 0, "parallel": 1, "temperature": null, "retry_temperature": 0.8, "signal": "tests", "mode": null, "theme": "textual-dark", "engine": {"context": 2048, "threads": null, "gpu_layers": -1, "speculate": true, "timeout": 600.0}, "lessons": {"max_count": 2, "max_tokens": 200, "review": false, "scope_cap": 50, "stale_after_runs": 20, "mute_after_runs": null, "window": 3}, "sandbox": {"python": null, "test_seconds": 9.0, "command_seconds": 120.0, "memory_mb": 2048, "processes": 64, "output_kb": 1024}, "languages": {}}}','ollama:mock','abc123','e3b0c44298fc');
CREATE TABLE uses (
    lesson TEXT, model TEXT, run INTEGER, task TEXT, trial INTEGER, passed INTEGER, learning INTEGER);
INSERT INTO "uses" VALUES('c52b05567d','ollama:mock',1,'oldest',2,1,1);
INSERT INTO "uses" VALUES('c52b05567d','ollama:mock',1,'youngest',1,1,1);
CREATE TABLE visits (scope TEXT, run INTEGER, PRIMARY KEY (scope, run));
INSERT INTO "visits" VALUES('ollama:mock
task
oldest',1);
INSERT INTO "visits" VALUES('ollama:mock
tag
census',1);
INSERT INTO "visits" VALUES('ollama:mock
tag
tasks',1);
INSERT INTO "visits" VALUES('ollama:mock
everywhere
',1);
INSERT INTO "visits" VALUES('ollama:mock
task
youngest',1);
CREATE INDEX events_by_run ON events (run, kind);
CREATE INDEX lesson_events ON events (json_extract(json, '$.id')) WHERE kind = 'lesson';
CREATE INDEX uses_by_lesson ON uses (lesson, model);
COMMIT;
PRAGMA user_version = 1;
