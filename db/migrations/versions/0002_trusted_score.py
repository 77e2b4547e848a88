"""From release 0.1.0 to 0.2.0."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_MOVED = {
    "entities": "audit.entities",
    "explaining": "pipeline.on_demand",
    "retrain.evaluation": "evaluation.measuring",
    "retrain.outlines": "retrain.previews",
    "retrain.shelf": "models.registry",
    "team.erasure": "maintenance.erasure",
}
_MEANINGS = {"HarMeme": "harm", "MultiOFF": "offence", "Memotion": "offence", "MAMI": "misogyny"}
_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_abilities()
    _add_outbox()
    _add_readings()
    _set_label_meanings()
    _add_known_browsers()
    _index_readings()
    _add_restatements()
    _add_signals()
    _tie_verdicts_to_content()
    _add_second_opinions()
    _add_priorities()
    _add_questions()
    _drop_margins()
    _add_known_memes()
    _number_picture_prints()
    _add_post_context()
    _add_connections()


def _add_abilities() -> None:
    """Versions say what they can do, and the search has an embedder of its own."""
    op.add_column("versions", sa.Column("abilities", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("predictions", sa.Column("reason", sa.Text()))
    op.add_column("predictions", sa.Column("extras", sa.JSON()))
    op.add_column("memes", sa.Column("embedded", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("UPDATE memes SET embedded = true WHERE key IN (SELECT meme_key FROM embeddings)")
    op.create_index(
        "ix_memes_to_embed",
        "memes",
        ["key"],
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0 AND embedded = 0 AND scored = 1"),
        postgresql_where=sa.text("removed IS NULL AND NOT quarantined AND NOT embedded AND scored"),
    )


def _add_outbox() -> None:
    """Webhooks and alerts share one outbox, and waiting jobs follow their handlers to their new modules."""
    rename = sa.text("UPDATE jobs SET handler = replace(handler, :old, :new)")
    op.execute(rename.bindparams(old="workflows.", new="memeaudit.workflows."))
    for old, new in _MOVED.items():
        op.execute(rename.bindparams(old=f"workflows.{old}:", new=f"workflows.{new}:"))

    op.create_table(
        "outbox",
        sa.Column("channel", sa.Text(), primary_key=True),
        sa.Column("target_key", _INTEGER, primary_key=True),
        sa.Column("subject_key", _INTEGER, primary_key=True),
        sa.Column("attempts", _INTEGER, nullable=False),
        sa.Column("due_at", sa.DateTime()),
    )
    op.execute("INSERT INTO outbox SELECT 'webhook', webhook_key, event_key, attempts, due_at FROM deliveries")
    op.create_index("ix_outbox_channel_target_key_due_at", "outbox", ["channel", "target_key", "due_at"])
    op.drop_table("deliveries")
    for table in ("kv", "schedule", "task", "counter"):
        op.execute(f"DROP TABLE IF EXISTS huey_{table}")


def _add_readings() -> None:
    """A score covers the whole meme, or says what it does not. Undecided memes are read and scored again."""
    op.create_table(
        "picture_readings",
        sa.Column("sha256", sa.Text(), primary_key=True),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["sha256"], ["pictures.sha256"], "fk_picture_readings_sha256", ondelete="CASCADE"),
    )
    op.add_column("predictions", sa.Column("unread", sa.JSON()))
    op.add_column("predictions", sa.Column("counted", sa.JSON()))
    op.add_column("predictions", sa.Column("printed", sa.Text()))
    op.add_column("memes", sa.Column("unread", sa.JSON()))
    op.add_column("memes", sa.Column("language", sa.Text()))
    op.create_index("ix_memes_language_key", "memes", ["language", "key"])
    op.add_column("sources", sa.Column("label_meaning", sa.Text(), nullable=False, server_default="hate"))
    op.execute("UPDATE memes SET scored = false WHERE status <> 'settled' AND removed IS NULL")


def _set_label_meanings() -> None:
    """Sources that came in a layout which labels something other than hate say so."""
    batches = sa.table("batches", sa.column("source"), sa.column("report", sa.JSON()), sa.column("withdrawn_at"))
    standing = sa.select(batches.c.source, batches.c.report).where(batches.c.withdrawn_at.is_(None))
    update = sa.text("UPDATE sources SET label_meaning = :meaning WHERE name = :source")
    for source, report in op.get_bind().execute(standing).all():
        for layout in (report or {}).get("layout", "").split(" with "):
            if layout in _MEANINGS:
                op.execute(update.bindparams(meaning=_MEANINGS[layout], source=source))


def _add_known_browsers() -> None:
    """Wrong passwords count against where they came from, and a login that was ended says why."""
    op.add_column("login_tries", sa.Column("client_hash", sa.Text(), nullable=False, server_default=""))
    op.add_column("login_tries", sa.Column("known", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("logins", sa.Column("password_changed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "known_browsers",
        sa.Column("token_hash", sa.Text(), primary_key=True),
        sa.Column("user_key", _INTEGER, primary_key=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], "fk_known_browsers_user_key"),
    )


def _index_readings() -> None:
    """The worker finds reported memes and half-read files without a scan."""
    op.create_index(
        "ix_memes_reported_to_score",
        "memes",
        ["scored", "status", "reports"],
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0 AND scored = 0 AND reports > 0"),
        postgresql_where=sa.text("removed IS NULL AND NOT quarantined AND NOT scored AND reports > 0"),
    )
    op.create_index("ix_picture_readings_finished", "picture_readings", ["finished", "sha256"])


def _add_restatements() -> None:
    """After a restore, platforms are told again how memes stand, and a copy of a workspace sends no alerts."""
    op.create_table(
        "restatements", sa.Column("source", sa.Text(), primary_key=True), sa.Column("id", sa.Text(), primary_key=True)
    )
    op.add_column("destinations", sa.Column("paused", sa.Boolean(), nullable=False, server_default=sa.false()))


def _add_signals() -> None:
    """Signals and their matches. The list is filled on first use, with the object tags that the team had stored."""

    def with_the_vector(table: str) -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint(
            ["meme_key"], ["embeddings.meme_key"], f"fk_{table}_meme_key", ondelete="CASCADE"
        )

    op.create_table(
        "new_vectors",
        sa.Column("reader", sa.String(32), primary_key=True),
        sa.Column("meme_key", _INTEGER, primary_key=True, index=True),
        with_the_vector("new_vectors"),
    )
    op.create_table(
        "signals",
        sa.Column("key", _INTEGER, primary_key=True),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("wording", sa.Text(), nullable=False),
        sa.Column("meaning", sa.Text(), nullable=False),
        sa.Column("on_card", sa.Boolean(), nullable=False),
        sa.Column("least_strength", sa.Double(), nullable=False),
        sa.Column("direction", sa.LargeBinary()),
        sa.Column("checked_to", _INTEGER),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "signal_matches",
        sa.Column("meme_key", _INTEGER, primary_key=True),
        sa.Column("signal_key", _INTEGER, primary_key=True),
        sa.Column("strength", sa.Double(), nullable=False),
        sa.Column("field", sa.Text()),
        sa.Column("box", sa.JSON()),
        sa.Column("awaits_box", sa.Boolean(), nullable=False),
        with_the_vector("signal_matches"),
        sa.ForeignKeyConstraint(["signal_key"], ["signals.key"], "fk_signal_matches_signal_key", ondelete="CASCADE"),
        sa.Index("ix_signal_matches_signal_key_strength_meme_key", "signal_key", "strength", "meme_key"),
        sa.Index("ix_signal_matches_awaits_box_meme_key", "awaits_box", "meme_key"),
    )


def _tie_verdicts_to_content() -> None:
    """Verdicts and quarantines hold for content. Every label and quarantine that exists stays as it is."""
    for table in ("decisions", "appeals"):
        op.add_column(table, sa.Column("earlier_content", sa.Text()))
        edited = sa.text("earlier_content IS NOT NULL")
        op.create_index(
            f"ix_{table}_earlier_content", table, ["earlier_content"], sqlite_where=edited, postgresql_where=edited
        )
    op.add_column("memes", sa.Column("edited_revision", _INTEGER, nullable=False, server_default="1"))
    op.execute("UPDATE memes SET edited_revision = revision WHERE revision > 1")

    for column in ("first_earlier_content", "second_earlier_content"):
        op.add_column("pairs", sa.Column(column, sa.Text()))
    op.add_column("pairs", sa.Column("held_by", _INTEGER))
    op.add_column("pairs", sa.Column("held_until", sa.DateTime()))
    op.create_index("ix_pairs_held_by", "pairs", ["held_by"])

    op.add_column("pictures", sa.Column("near_copy_of", sa.Text()))
    op.execute("UPDATE pictures SET near_copy_of = copy_of WHERE copy_of IS NOT NULL")
    op.create_index("ix_pictures_near_copy_of", "pictures", ["near_copy_of"])
    op.add_column("memes", sa.Column("quarantine_kept", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table("quarantined_content", sa.Column("digest", sa.Text(), primary_key=True))
    op.execute(
        "INSERT INTO quarantined_content SELECT DISTINCT coalesce(copy_of, sha256, repost_key) "
        "FROM memes LEFT JOIN pictures ON sha256 = picture_sha256 WHERE quarantined"
    )


def _add_second_opinions() -> None:
    """Model servers' answers and usage, and second opinions."""
    op.create_table(
        "server_answers",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("meme_key", _INTEGER),
        sa.Column("answer", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], "fk_server_answers_meme_key"),
    )
    op.create_index("ix_server_answers_meme_key", "server_answers", ["meme_key"])
    op.create_table(
        "server_usage",
        sa.Column("url", sa.Text(), primary_key=True),
        sa.Column("model", sa.Text(), primary_key=True),
        sa.Column("day", sa.Text(), primary_key=True),
        sa.Column("requests", _INTEGER, nullable=False),
        sa.Column("next_at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "second_opinions",
        sa.Column("meme_key", _INTEGER, primary_key=True, autoincrement=False),
        sa.Column("revision", _INTEGER, nullable=False),
        sa.Column("version_key", _INTEGER, nullable=False),
        sa.Column("proba", sa.Double()),
        sa.Column("reason", sa.Text()),
        sa.Column("caveat", sa.Text()),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], "fk_second_opinions_meme_key"),
        sa.ForeignKeyConstraint(["version_key"], ["versions.key"], "fk_second_opinions_version_key"),
    )


def _add_priorities() -> None:
    """The queue learns from decisions."""
    op.create_table(
        "priorities",
        sa.Column("meme_key", _INTEGER, primary_key=True),
        sa.Column("logit", sa.Double(), nullable=False, index=True),
        sa.Column("like_key", _INTEGER, index=True),
        *(
            sa.ForeignKeyConstraint([name], ["embeddings.meme_key"], f"fk_priorities_{name}", ondelete="CASCADE")
            for name in ("meme_key", "like_key")
        ),
    )
    op.create_index(
        "ix_memes_by_wait",
        "memes",
        ["status", "created_at"],
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0 AND flagged = 1"),
        postgresql_where=sa.text("removed IS NULL AND NOT quarantined AND flagged"),
    )


def _add_questions() -> None:
    """A policy can ask questions beside the verdict."""
    op.add_column("policies", sa.Column("questions", sa.JSON(), nullable=False, server_default="[]"))
    for column in ("answers", "free_texts"):
        op.add_column("decisions", sa.Column(column, sa.JSON(), nullable=False, server_default="{}"))


def _drop_margins() -> None:
    """The distance from the threshold is no longer stored, so that a new threshold does not rewrite every meme."""
    op.drop_index("ix_memes_by_margin", "memes")
    op.execute("ALTER TABLE memes DROP COLUMN margin")
    op.create_index(
        "ix_memes_by_score_alone",
        "memes",
        ["status", "score"],
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0"),
        postgresql_where=sa.text("removed IS NULL AND NOT quarantined"),
    )


def _add_known_memes() -> None:
    """Copies of hateful memes are flagged, also of those that were judged before, and hash lists can be imported."""
    for column in ("known_meme_key", "hash_list_key", "copy_check"):
        op.add_column("memes", sa.Column(column, _INTEGER))
    op.execute(
        "UPDATE memes SET copy_check = 2 "
        "WHERE status <> 'settled' OR (label = 1 AND label_origin IN ('decisions', 'ruling'))"
    )
    for name, columns, condition in (
        ("matched", ["status", "key"], "known_meme_key IS NOT NULL OR hash_list_key IS NOT NULL"),
        ("by_known_meme", ["known_meme_key"], "known_meme_key IS NOT NULL"),
        ("by_hash_list", ["hash_list_key"], "hash_list_key IS NOT NULL"),
        ("to_check_for_copies", ["copy_check", "key"], "copy_check IS NOT NULL"),
    ):
        where = sa.text(condition)
        op.create_index(f"ix_memes_{name}", "memes", columns, sqlite_where=where, postgresql_where=where)
    op.create_table(
        "picture_hashes",
        sa.Column("sha256", sa.Text(), primary_key=True),
        sa.Column("patch_keys", sa.LargeBinary(), nullable=False),
        sa.Column("pdq", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["sha256"], ["pictures.sha256"], "fk_picture_hashes_sha256", ondelete="CASCADE"),
    )
    op.create_table(
        "copy_keys",
        sa.Column("known", sa.Boolean(), primary_key=True),
        sa.Column("key", sa.BigInteger(), primary_key=True),
        sa.Column("meme_key", _INTEGER, primary_key=True, index=True),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], "fk_copy_keys_meme_key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "hash_lists",
        sa.Column("key", _INTEGER, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", _INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("checked_to", _INTEGER),
        sa.Column("hashes", sa.LargeBinary(), nullable=False),
        sa.UniqueConstraint("name", name="uq_hash_lists_name"),
        sqlite_autoincrement=True,
    )


def _number_picture_prints() -> None:
    """A worker can tell which pictures were indexed while it compared its own."""
    op.add_column("picture_prints", sa.Column("round", _INTEGER, nullable=False, server_default="0"))
    op.create_index("ix_picture_prints_round", "picture_prints", ["round"])


def _add_post_context() -> None:
    """A post has an author, a time, its reports' reasons, and may have several pictures."""
    op.add_column("memes", sa.Column("author", sa.Text()))
    op.add_column("memes", sa.Column("posted_at", sa.DateTime()))
    known = sa.text("author IS NOT NULL")
    op.create_index("ix_memes_by_author", "memes", ["author", "key"], sqlite_where=known, postgresql_where=known)
    op.create_table(
        "report_reasons",
        sa.Column("meme_key", _INTEGER, primary_key=True),
        sa.Column("position", _INTEGER, primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], "fk_report_reasons_meme_key"),
        sa.Index("ix_report_reasons_kind_meme_key", "kind", "meme_key"),
    )
    op.create_table(
        "album_parts",
        sa.Column("album_sha256", sa.Text(), primary_key=True),
        sa.Column("position", _INTEGER, primary_key=True),
        sa.Column("picture_sha256", sa.Text(), nullable=False, index=True),
        *(
            sa.ForeignKeyConstraint([name], ["pictures.sha256"], f"fk_album_parts_{name}")
            for name in ("album_sha256", "picture_sha256")
        ),
    )


def _add_connections() -> None:
    """A platform's reports are fetched, and verdicts are carried out there."""
    op.create_table(
        "connections",
        sa.Column("key", _INTEGER, primary_key=True),
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("platform", "source", "account", "service", "password")
        ),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("options", "labels_offered", "group_labels")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("trial", "paused")),
        *(sa.Column(name, _INTEGER, nullable=False) for name in ("user_key", "failures")),
        *(sa.Column(name, sa.Text()) for name in ("default_label", "problem")),
        *(sa.Column(name, sa.DateTime()) for name in ("polled_at", "problem_at")),
        sa.Column("poll_at", sa.DateTime(), nullable=False),
        sa.Column("cursor", sa.JSON()),
        sa.UniqueConstraint("source", name="uq_connections_source"),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], "fk_connections_user_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "reported_posts",
        sa.Column("key", _INTEGER, primary_key=True),
        sa.Column("meme_key", _INTEGER),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("source", "address")),
        *(sa.Column(name, _INTEGER, nullable=False) for name in ("last_change", "last_report", "failures", "requests")),
        *(sa.Column(name, sa.DateTime(), nullable=False) for name in ("created_at", "look_at")),
        *(sa.Column(name, sa.DateTime()) for name in ("reopened_at", "decided_at", "changed_at")),
        *(
            sa.Column(name, sa.Text())
            for name in ("version", "intake_problem", "withdrawn", "verdict", "sending_problem")
        ),
        sa.Column("groups", sa.JSON(), nullable=False),
        sa.Column("has_new_event", sa.Boolean(), nullable=False, index=True),
        sa.UniqueConstraint("source", "address", name="uq_reported_posts_source_address"),
        sa.UniqueConstraint("meme_key", name="uq_reported_posts_meme_key"),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], "fk_reported_posts_meme_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_reported_posts_source_look_at", "reported_posts", ["source", "look_at"])
