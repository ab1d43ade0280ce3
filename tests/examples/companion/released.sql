-- A database as the first release wrote it. Every later release must open it whole.
BEGIN TRANSACTION;
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id INTEGER NOT NULL REFERENCES users,
    character TEXT NOT NULL,
    started_at REAL NOT NULL,
    messages TEXT -- JSON, or NULL until the user has said something.
);
INSERT INTO "calls" VALUES(1,1,'otto',1.79888093120096898081e+09,'[{"role": "assistant", "content": "[happy] Ahoy, Ada. I''m Otto, and the kettle is on. [curious] How has your day been?"}, {"role": "user", "content": "I keep bees."}, {"role": "assistant", "content": "[happy] Honey for my tea!"}]');
INSERT INTO "calls" VALUES(2,1,'juniper',1.7988809312657110691e+09,'[{"role": "assistant", "content": "[surprised] Oh, a visitor! [happy] Hello, Ada. I''m Juniper. [curious] What keeps you up tonight?"}, {"role": "user", "content": "I saw a comet."}, {"role": "assistant", "content": "[excited] Where?"}]');
INSERT INTO "calls" VALUES(3,2,'otto',1.79888093130198907856e+09,'[{"role": "assistant", "content": "[happy] Ahoy, \u5c0f\u660e. I''m Otto, and the kettle is on. [curious] How has your day been?"}, {"role": "user", "content": "\u6211\u559c\u6b22\u559d\u8336\u3002"}, {"role": "assistant", "content": "Good."}]');
INSERT INTO "calls" VALUES(4,1,'otto',1.79888093152518653864e+09,'[{"role": "assistant", "content": "[happy] Welcome back, Ada. [wink] I kept the lamp on for you."}, {"role": "user", "content": "They swarmed."}, {"role": "assistant", "content": "[sad] Oh dear."}]');
CREATE TABLE sessions (
    token_hash BLOB PRIMARY KEY,
    user_id INTEGER NOT NULL REFERENCES users,
    expires_at REAL NOT NULL
);
INSERT INTO "sessions" VALUES(X'19331334C6E94856B63875A7F462B801A83429A4D438D55A96B84E36961DA551',1,1.80147293089543485645e+09);
INSERT INTO "sessions" VALUES(X'2F3BE4C4326CDEBA660E40B47EEF331D23FC78DE524B546BF1AFA00F869EA12D',2,1.80147293117355299001e+09);
CREATE TABLE users (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    salt BLOB NOT NULL,
    password_hash BLOB NOT NULL
);
INSERT INTO "users" VALUES(1,'Ada','ada',X'0DD6807B98312C463322D949519D3923',X'4DA4303E5811E0893E7BC5E49B6B340AACD8B0B7793FC0CA5F87AFF950C51BD3C4322E8E902788FB1A4D804E5087195544528230D1CD2E90C9547A7E2F39423B');
INSERT INTO "users" VALUES(2,'小明','小明',X'3D3E4AE8787EAD7EF13CB87E191ED53E',X'C5AFEE4C493535798CD3CE562121EFE6067A004778E81CE4D50720190A119CD736BB5A1C0B686172212B7E00086EFC023A7E2740BB7DBAE189C3119B726C851C');
CREATE INDEX calls_by_owner ON calls (user_id, character);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('users',2);
INSERT INTO "sqlite_sequence" VALUES('calls',4);
COMMIT;
