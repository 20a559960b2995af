"""The tables of the library's file, and the scripts that bring an older file up to them."""

VERSION = 4  # SQLite's user_version
FIRST_VERSION = 3  # of these tables. `migration` reads the formats before it.

# What version 4 made anew. A later version changes it with a script of its own.
SINCE_4 = """
-- A photo's id is its picture's hash.
create table photos (
    id text primary key, last_name blob, thumbnail blob, old_content text, successor text
);
create index photos_by_successor on photos (successor);
create index photos_by_name on photos (last_name);
create index photos_by_old_content on photos (old_content);

create table added_keywords (step text, photo text, added text, primary key (photo, step, added));
-- What a writer said when a person asked it. It is '' until it has answered, and null for a reset.
create table answers (step text, photo text, answer_json text, primary key (photo, step));
-- The decisions in force, which `history.settle` works out from the steps.
create table decided (
    photo text primary key, source text, text text, fit real, anonymous text,
    removed_json text, added_json text, answer_json text
) without rowid;
create trigger decision_changed after update on decided
begin insert or ignore into unindexed select number from files where photo = new.photo; end;

-- A file's last caption but one. A page may still show it, and a person may then approve it.
create table superseded (number integer primary key, model_json text, model_text text);
create trigger caption_superseded after update of model_text on files
when old.model_text not in ('', new.model_text)
begin replace into superseded values (old.number, old.model_json, old.model_text); end;
"""

SCHEMA = f"""
pragma user_version = {VERSION};
create table settings (name text primary key, value_json text);

-- A person's decisions are rows under a step of the history. None is ever changed or deleted.
create table history (step text primary key, time real, label text, state text, changed real);
create index history_in_order on history (state, time);
create view steps_in_force as select step, time from history where state in ('done', 'outside');
create table captions (
    step text, photo text, source text, text text, fit real, anonymous text,
    primary key (photo, step)
);
create table keywords (step text, photo text, removed text, primary key (photo, step, removed));
-- `keep` is null where a person left the sentence to the audit again.
create table sentences (
    step text, photo text, description text, sentence text, keep integer,
    primary key (photo, step, description, sentence)
);
create table names (step text, id text, spelling text, photos_json text, primary key (id, step));

create table files (
    number integer primary key autoincrement, name blob unique, photo text,
    present integer default 1,
    content text, stamp text, sidecars_stamp text, annotations_json text, own_text_json text,
    exported_json text, made_from text, model_json text, model_text text default '',
    trust real default 2, previous text, error text
);
create index files_by_photo on files (photo);
create index files_by_content on files (content);
create index files_by_trust on files (present, trust, number, photo, name, previous);
-- The files whose words have changed since the index last read them.
create table unindexed (number integer primary key);
create trigger caption_changed after update of model_json on files
begin insert or ignore into unindexed values (new.number); end;
create table learned_names (
    id text primary key, is_taught integer, concept_json text, photos_json text, direction blob,
    threshold real
);
-- Each text that a sidecar's field has held for a photo. `current` marks the last that was seen.
create table exports (
    place blob, field text, photo text, digest text, destination text, source text,
    current integer, primary key (place, field, photo, digest)
);
create index exports_by_digest on exports (digest);
create index exports_by_photo on exports (photo);
{SINCE_4}
"""

# By the version that each script leads to.
UPGRADES = {
    # The decisions in force left `photos`, whose thumbnails made changing them all slow.
    4: f"""
        create temp table old_photos as select * from photos;
        drop table photos;
        {SINCE_4}
        insert into photos select id, last_name, thumbnail, old_content, successor from old_photos;
        insert into decided (photo, source, text, fit, anonymous, removed_json)
        select id, source, text, fit, anonymous, removed_json from old_photos
        where source is not null or removed_json is not null;
        drop table old_photos;
    """
}
