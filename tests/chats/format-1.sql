BEGIN TRANSACTION;
CREATE TABLE chats (
    id TEXT PRIMARY KEY,
    user TEXT NOT NULL,
    title TEXT NOT NULL,
    current TEXT,
    updated REAL NOT NULL
);
INSERT INTO "chats" VALUES('d79cd683655f9863','ann','Weather in 東京?','ea656ceab25d3c77',1.79821741266854333882e+09);
CREATE TABLE messages (
    position INTEGER PRIMARY KEY,
    chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    id TEXT NOT NULL,
    words TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (chat, id)
);
INSERT INTO "messages" VALUES(1,'d79cd683655f9863','eb6501b507bde32e','weather in 東京? strasse.png walk.mp4 notes.md','{"id":"eb6501b507bde32e","parent":null,"role":"user","parts":[{"type":"image","name":"Straße.png","picture":"98f05892917a7fb2c7455b0d8d87226eb4b6e5c7e43fab22aecd0febd400445b","detail":null},{"type":"video","name":"walk.mp4","duration":2.0,"frames":[[0.0,"da18e366a3ffbe37f5b09dd791fc5c1485d66abd8010d89a474ab0a6652de082"],[1.5,"c5cafbf5a1870a366a728244319ae001429c2d8384f708aa2961ad7678dfe01c"]],"detail":null},{"type":"document","name":"notes.md","text":"```\ncode\n```"},{"type":"text","text":"Weather in 東京?"}],"answer":null}');
INSERT INTO "messages" VALUES(2,'d79cd683655f9863','f60dd97fd24f62d4','no idea.','{"id":"f60dd97fd24f62d4","parent":"eb6501b507bde32e","role":"assistant","parts":[{"type":"text","text":"No idea."}],"answer":{"setup":{"model":"acme/model","quant":"4bit","system":"Be brief.","sampling":{"temperature":0.5,"top_p":null,"top_k":7,"min_p":null,"repetition_penalty":null,"presence_penalty":null,"frequency_penalty":null,"seed":null,"stop":["END"],"max_tokens":null},"detail":"low","processor_kwargs":{},"thinking":true,"thinking_budget":null,"tools":[{"name":"weather","description":"The weather in a city","parameters":{"type":"object","properties":{}}}],"schema":null},"state":"finished","error":"","notices":[],"prompted":null,"tokens":[],"reasoning_seconds":0.0,"finished":{"reason":"stop","prompt_tokens":5,"completion_tokens":2,"cached_tokens":0,"first_token_seconds":0.0,"decode_seconds":0.0}}}');
INSERT INTO "messages" VALUES(3,'d79cd683655f9863','6b987fc1bd62744b','','{"id":"6b987fc1bd62744b","parent":"eb6501b507bde32e","role":"assistant","parts":[{"type":"reasoning","text":"Ask the tool."},{"type":"tool_call","id":"call_1","name":"weather","arguments":"{\"city\": \"東京\"}"}],"answer":{"setup":{"model":"acme/model","quant":"4bit","system":"Be brief.","sampling":{"temperature":0.5,"top_p":null,"top_k":7,"min_p":null,"repetition_penalty":null,"presence_penalty":null,"frequency_penalty":null,"seed":null,"stop":["END"],"max_tokens":null},"detail":"low","processor_kwargs":{},"thinking":true,"thinking_budget":null,"tools":[{"name":"weather","description":"The weather in a city","parameters":{"type":"object","properties":{}}}],"schema":null},"state":"finished","error":"","notices":["A notice."],"prompted":{"text":"<user>...","tokens":5,"cached_tokens":1,"trimmed_messages":0,"media":[{"name":"Straße.png","tokens":4,"size":[4,4],"times":[],"cached":false,"views":["925993a201b9c2ab0b678a4688b62648951894bae4f5978e26e39877c7037197"]}]},"tokens":[{"id":7,"piece":"5p0=","logprob":-0.25,"alternatives":[{"id":8,"piece":"eA==","logprob":"-Infinity","alternatives":[]}]}],"reasoning_seconds":8.89999910214101e-7,"finished":{"reason":"stop","prompt_tokens":5,"completion_tokens":2,"cached_tokens":0,"first_token_seconds":0.0,"decode_seconds":0.0}}}');
INSERT INTO "messages" VALUES(4,'d79cd683655f9863','d73fd18cbb7ddd5b','rain','{"id":"d73fd18cbb7ddd5b","parent":"6b987fc1bd62744b","role":"tool","parts":[{"type":"tool_result","call_id":"call_1","text":"Rain"}],"answer":null}');
INSERT INTO "messages" VALUES(5,'d79cd683655f9863','ea656ceab25d3c77','it rains.','{"id":"ea656ceab25d3c77","parent":"d73fd18cbb7ddd5b","role":"assistant","parts":[{"type":"text","text":"It rains."}],"answer":{"setup":{"model":"acme/model","quant":"4bit","system":"Be brief.","sampling":{"temperature":0.5,"top_p":null,"top_k":7,"min_p":null,"repetition_penalty":null,"presence_penalty":null,"frequency_penalty":null,"seed":null,"stop":["END"],"max_tokens":null},"detail":"low","processor_kwargs":{},"thinking":true,"thinking_budget":null,"tools":[{"name":"weather","description":"The weather in a city","parameters":{"type":"object","properties":{}}}],"schema":null},"state":"finished","error":"","notices":[],"prompted":null,"tokens":[],"reasoning_seconds":0.0,"finished":{"reason":"stop","prompt_tokens":5,"completion_tokens":2,"cached_tokens":0,"first_token_seconds":0.0,"decode_seconds":0.0}}}');
CREATE TABLE pictures (
    chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    key TEXT NOT NULL,
    png BLOB NOT NULL,
    PRIMARY KEY (chat, key)
);
INSERT INTO "pictures" VALUES('d79cd683655f9863','925993a201b9c2ab0b678a4688b62648951894bae4f5978e26e39877c7037197',X'89504E470D0A1A0A0000000D4948445200000004000000040802000000269309290000003F494441547801013400CBFF01040508090F151B21272D33390094ADC8E5092A4D7299C2ED1F02BAD2EA021A324A627F97AFC2012D76C1E6ECF2F8FE040A1016A75F13CF9241C0440000000049454E44AE426082');
INSERT INTO "pictures" VALUES('d79cd683655f9863','c5cafbf5a1870a366a728244319ae001429c2d8384f708aa2961ad7678dfe01c',X'89504E470D0A1A0A0000000D4948445200000008000000060802000000716748AC000000A149444154780101960069FF000304070C131C27344354677C93ACC7E408294C7198C1EC1E014D7EB199A4AAB0B1BCC2C8C9D4DAE0E6ECF2F8FE040A101602E3134378A3D8083D6898CDFD2D5D92BDF2225282B7E2174C01A73DD0C3C9CFD5D6E1E7EDF3F9FF050B11171D28292F353B02104075A5D005356A9AC5FA2A5A8FBFEF1F4F7FAFE41444790160564EE8EEF4FA00060C12181E242A30363C424853595F608DE14397A74163C80000000049454E44AE426082');
INSERT INTO "pictures" VALUES('d79cd683655f9863','98f05892917a7fb2c7455b0d8d87226eb4b6e5c7e43fab22aecd0febd400445b',X'89504E470D0A1A0A0000000D4948445200000008000000060802000000716748AC000000A149444154780101960069FF000102050A111A25324152657A91AAC5E206274A6F96BFEA1C014B7CAF99A4AAB0B1BCC2C8C9D4DAE0E6ECF2F8FE040A101602E3134378A3D8083D6898CDFD2D5D92BDF2225282B7E2174C01A53BCEC3C9CFD5D6E1E7EDF3F9FF050B11171D23292F3A3B02104075A5D005356A9AC5FA2A5A8FBFEF1F4F7FB4E4144479015E544CE8EEF4FA00060C12181E242A30363C424853595F606F7E435A60A06E260000000049454E44AE426082');
INSERT INTO "pictures" VALUES('d79cd683655f9863','da18e366a3ffbe37f5b09dd791fc5c1485d66abd8010d89a474ab0a6652de082',X'89504E470D0A1A0A0000000D4948445200000008000000060802000000716748AC000000A149444154780101960069FF000203060B121B26334253667B92ABC6E307284B7097C0EB1D014C7DB099A4AAB0B1BCC2C8C9D4DAE0E6ECF2F8FE040A101602E3134378A3D8083D6898CDFD2D5D92BDF2225282B7E2174C01A63CCFC3C9CFD5D6E1E7EDF3F9FF050B11171D28292F353B02104075A5D005356A9AC5FA2A5A8FBFEF1F4F7FAFE4144479015F554DE8EEF4FA00060C12181E242A30363C424853595F607E6C437642091B8E0000000049454E44AE426082');
COMMIT;
PRAGMA user_version = 1;
