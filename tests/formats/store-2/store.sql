BEGIN TRANSACTION;
CREATE TABLE changed_files (change INTEGER, path TEXT, before BLOB, after BLOB);
INSERT INTO "changed_files" VALUES(4,'jobs/notes.toml',X'666F726D6174203D20310A696E737472756374696F6E203D202253686F7274656E20746869732E220A',NULL);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY, path TEXT, label TEXT, start INTEGER, removed BLOB, inserted BLOB,
    undone INTEGER);
INSERT INTO "changes" VALUES(1,'notebook.md','learn desk',0,X'',X'2323205461673A206465736B0A0A3C212D2D206578616D706C6573202D2D3E0A7C206D657373616765207C207465616D207C0A7C2D2D2D7C2D2D2D7C0A7C2054686520746170206472697073207C20616363657373207C0A',0);
INSERT INTO "changes" VALUES(2,'notebook.md','correct an answer of desk',77,X'7C20616363657373',X'28636F7272656374656429207C206275696C64696E67',0);
INSERT INTO "changes" VALUES(3,'notebook.md','an edit made outside',77,X'28636F7272656374656429207C206275696C64696E67',X'7C20616363657373',0);
INSERT INTO "changes" VALUES(4,'notebook.md','remove the job notes',88,X'',X'',0);
CREATE TABLE events (id INTEGER PRIMARY KEY, run INTEGER, kind TEXT, task TEXT, json TEXT);
CREATE TABLE graves (
    path TEXT, lesson TEXT, offered INTEGER, json TEXT, PRIMARY KEY (path, lesson));
INSERT INTO "graves" VALUES('notebook.md','5df0912006-corrected',1,'{"scope": "Tag: desk", "items": [[[["message", "The tap drips"], ["team", "building"]], ["corrected"]], [[["message", "The tap drips"], ["team", "access"]], []]]}');
CREATE TABLE measurements (
    lesson TEXT, model TEXT, task TEXT, sample TEXT, passed_with INTEGER, passed_without INTEGER,
    PRIMARY KEY (lesson, model, task, sample));
CREATE TABLE notebooks (path TEXT PRIMARY KEY, content BLOB, unseen TEXT);
INSERT INTO "notebooks" VALUES('notebook.md',X'2323205461673A206465736B0A0A3C212D2D206578616D706C6573202D2D3E0A7C206D657373616765207C207465616D207C0A7C2D2D2D7C2D2D2D7C0A7C2054686520746170206472697073207C20616363657373207C0A','[]');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, started TEXT, parent INTEGER, label TEXT, plan TEXT,
    model TEXT, digest TEXT, notebook_version TEXT);
CREATE TABLE untagged_cures (lesson TEXT PRIMARY KEY);
CREATE TABLE upgrades (name TEXT PRIMARY KEY);
INSERT INTO "upgrades" VALUES('exact lesson ids');
CREATE TABLE uses (
    lesson TEXT, model TEXT, run INTEGER, task TEXT, trial INTEGER, passed INTEGER, learning INTEGER);
CREATE TABLE visits (scope TEXT, run INTEGER, PRIMARY KEY (scope, run));
CREATE INDEX events_by_run ON events (run, kind);
CREATE INDEX lesson_events ON events (json_extract(json, '$.id')) WHERE kind = 'lesson';
CREATE INDEX uses_by_lesson ON uses (lesson, model);
CREATE INDEX undone_changes ON changes (path) WHERE undone;
COMMIT;
PRAGMA user_version = 2;
