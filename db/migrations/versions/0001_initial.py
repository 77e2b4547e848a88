"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "login_tries",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name_hash", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_login_tries")),
    )
    op.create_index(op.f("ix_login_tries_name_hash"), "login_tries", ["name_hash"], unique=False)
    op.create_table(
        "pictures",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("mime", sa.Text(), nullable=False),
        sa.Column("width", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("height", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("frames", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("text_boxes", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("copy_of", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_pictures")),
    )
    op.create_index(op.f("ix_pictures_copy_of"), "pictures", ["copy_of"], unique=False)
    op.create_table(
        "settings",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_settings")),
    )
    op.create_table(
        "sources",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("measure_only", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_sources")),
    )
    op.create_table(
        "users",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.String(32), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.Column("blur", sa.Boolean(), nullable=False),
        sa.Column("greyscale", sa.Boolean(), nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_users")),
        sa.UniqueConstraint("name", name=op.f("uq_users_name")),
    )
    op.create_table(
        "versions",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("folder", sa.Text(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.Column("about", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_versions")),
        sa.UniqueConstraint("name", name=op.f("uq_versions_name")),
    )
    op.create_table(
        "webhooks",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("old_secret", sa.Text(), nullable=True),
        sa.Column("old_secret_until", sa.DateTime(), nullable=True),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("delivered", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("tried_at", sa.DateTime(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_webhooks")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "activations",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("version_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["version_key"], ["versions.key"], name=op.f("fk_activations_version_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_activations")),
    )
    op.create_table(
        "batches",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("report", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("withdrawn_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["source"], ["sources.name"], name=op.f("fk_batches_source")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_batches_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_batches")),
    )
    op.create_table(
        "destinations",
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("failures", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sent_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_destinations_user_key")),
        sa.PrimaryKeyConstraint("user_key", name=op.f("pk_destinations")),
    )
    op.create_table(
        "jobs",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("handler", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("arguments", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("own_process", sa.Boolean(), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("attempts", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("done", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("total", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("detail", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_jobs_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_jobs")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_jobs_handler"), "jobs", ["handler"], unique=False)
    op.create_index(op.f("ix_jobs_state"), "jobs", ["state"], unique=False)
    op.create_table(
        "logins",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_logins_user_key")),
        sa.PrimaryKeyConstraint("token_hash", name=op.f("pk_logins")),
    )
    op.create_index(op.f("ix_logins_user_key"), "logins", ["user_key"], unique=False)
    op.create_table(
        "picture_keys",
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["sha256"], ["pictures.sha256"], name=op.f("fk_picture_keys_sha256"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", "sha256", name=op.f("pk_picture_keys")),
    )
    op.create_index(op.f("ix_picture_keys_sha256"), "picture_keys", ["sha256"], unique=False)
    op.create_table(
        "picture_prints",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["sha256"], ["pictures.sha256"], name=op.f("fk_picture_prints_sha256"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_picture_prints")),
    )
    op.create_index(op.f("ix_picture_prints_family"), "picture_prints", ["family"], unique=False)
    op.create_table(
        "policies",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("groups", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("attacks", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_policies_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_policies")),
    )
    op.create_table(
        "skips",
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("repost_key", sa.Text(), nullable=False),
        sa.Column("until", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_skips_user_key")),
        sa.PrimaryKeyConstraint("user_key", "repost_key", name=op.f("pk_skips")),
    )
    op.create_table(
        "snapshots",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_snapshots_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_snapshots")),
        sa.UniqueConstraint("name", name=op.f("uq_snapshots_name")),
    )
    op.create_table(
        "subscriptions",
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.Column("categories", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("minutes", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_subscriptions_user_key")),
        sa.PrimaryKeyConstraint("user_key", name=op.f("pk_subscriptions")),
    )
    op.create_table(
        "tokens",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("scopes", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("per_minute", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.Column("used_at", sa.DateTime(), nullable=True),
        sa.Column("taken", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_tokens_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_tokens")),
        sa.UniqueConstraint("token_hash", name=op.f("uq_tokens_token_hash")),
    )
    op.create_table(
        "memes",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("batch_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("picture_name", sa.Text(), nullable=True),
        sa.Column("link", sa.Text(), nullable=True),
        sa.Column("reports", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("extras", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("quarantined", sa.Boolean(), nullable=False),
        sa.Column("removed", sa.String(32), nullable=True),
        sa.Column("held_out", sa.Boolean(), nullable=True),
        sa.Column("revision", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("picture_sha256", sa.Text(), nullable=True),
        sa.Column("regions_sha256", sa.Text(), nullable=True),
        sa.Column("caption", sa.Text(), nullable=False),
        sa.Column("caption_origin", sa.String(32), nullable=False),
        sa.Column("post", sa.Text(), nullable=False),
        sa.Column("imported_label", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("caption_key", sa.Text(), nullable=True),
        sa.Column("repost_key", sa.Text(), nullable=False),
        sa.Column("indexed", sa.Boolean(), nullable=False),
        sa.Column("label", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("label_origin", sa.String(32), nullable=True),
        sa.Column("label_decision_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("round", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("verdicts", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("wanted", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("overlap_draw", sa.Double(), nullable=False),
        sa.Column("scored", sa.Boolean(), nullable=False),
        sa.Column("score_error", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("margin", sa.Double(), nullable=True),
        sa.Column("spread", sa.Double(), nullable=True),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.Column("sample_draw", sa.Double(), nullable=False),
        sa.Column("sample_probability", sa.Double(), nullable=True),
        sa.Column("sampled", sa.Boolean(), nullable=False),
        sa.Column("vector_unfiled", sa.Boolean(), nullable=False),
        sa.Column("precedent_unfiled", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["batch_key"], ["batches.key"], name=op.f("fk_memes_batch_key")),
        sa.ForeignKeyConstraint(["picture_sha256"], ["pictures.sha256"], name=op.f("fk_memes_picture_sha256")),
        sa.ForeignKeyConstraint(["source"], ["sources.name"], name=op.f("fk_memes_source")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_memes")),
        sa.UniqueConstraint("source", "id", name=op.f("uq_memes_source_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_memes_batch_key"), "memes", ["batch_key"], unique=False)
    op.create_index(
        "ix_memes_by_draw",
        "memes",
        ["status", "sample_draw"],
        unique=False,
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0 AND sampled = 1"),
        postgresql_where=sa.text("memes.removed IS NULL AND NOT memes.quarantined AND memes.sampled"),
    )
    op.create_index(
        "ix_memes_by_margin",
        "memes",
        ["status", "margin"],
        unique=False,
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0"),
        postgresql_where=sa.text("memes.removed IS NULL AND NOT memes.quarantined"),
    )
    op.create_index(
        "ix_memes_by_reports",
        "memes",
        ["status", "reports"],
        unique=False,
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0"),
        postgresql_where=sa.text("memes.removed IS NULL AND NOT memes.quarantined"),
    )
    op.create_index(
        "ix_memes_by_score",
        "memes",
        ["status", "flagged", "score"],
        unique=False,
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0"),
        postgresql_where=sa.text("memes.removed IS NULL AND NOT memes.quarantined"),
        postgresql_ops={"score": "NULLS FIRST"},
    )
    op.create_index(
        "ix_memes_by_spread",
        "memes",
        ["status", "spread"],
        unique=False,
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0"),
        postgresql_where=sa.text("memes.removed IS NULL AND NOT memes.quarantined"),
        postgresql_ops={"spread": "NULLS FIRST"},
    )
    op.create_index(op.f("ix_memes_caption_key"), "memes", ["caption_key"], unique=False)
    op.create_index(op.f("ix_memes_id"), "memes", ["id"], unique=False)
    op.create_index(
        "ix_memes_in_quarantine",
        "memes",
        ["key"],
        unique=False,
        sqlite_where=sa.text("quarantined = 1"),
        postgresql_where=sa.text("memes.quarantined"),
    )
    op.create_index(op.f("ix_memes_label_key"), "memes", ["label", "key"], unique=False)
    op.create_index(op.f("ix_memes_picture_sha256"), "memes", ["picture_sha256"], unique=False)
    op.create_index(op.f("ix_memes_repost_key"), "memes", ["repost_key"], unique=False)
    op.create_index(op.f("ix_memes_score"), "memes", ["score"], unique=False)
    op.create_index(op.f("ix_memes_source_key"), "memes", ["source", "key"], unique=False)
    op.create_index(op.f("ix_memes_status_key"), "memes", ["status", "key"], unique=False)
    op.create_index(
        "ix_memes_to_file",
        "memes",
        ["key"],
        unique=False,
        sqlite_where=sa.text("vector_unfiled = 1"),
        postgresql_where=sa.text("memes.vector_unfiled"),
    )
    op.create_index(
        "ix_memes_to_file_as_precedent",
        "memes",
        ["key"],
        unique=False,
        sqlite_where=sa.text("precedent_unfiled = 1 AND label_decision_key IS NOT NULL"),
        postgresql_where=sa.text("memes.precedent_unfiled AND memes.label_decision_key IS NOT NULL"),
    )
    op.create_index(
        "ix_memes_to_index",
        "memes",
        ["key"],
        unique=False,
        sqlite_where=sa.text("indexed = 0"),
        postgresql_where=sa.text("NOT memes.indexed"),
    )
    op.create_index(
        "ix_memes_to_score",
        "memes",
        ["scored", "status"],
        unique=False,
        sqlite_where=sa.text("removed IS NULL AND quarantined = 0 AND scored = 0"),
        postgresql_where=sa.text("memes.removed IS NULL AND NOT memes.quarantined AND NOT memes.scored"),
    )
    op.create_table(
        "alerts",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("category", sa.Text(), nullable=True),
        sa.Column("seen", sa.Boolean(), nullable=False),
        sa.Column("sent", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_alerts_meme_key")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_alerts_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_alerts")),
        sa.UniqueConstraint("meme_key", "user_key", name=op.f("uq_alerts_meme_key_user_key")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_alerts_user_key_key"), "alerts", ["user_key", "key"], unique=False)
    op.create_index(op.f("ix_alerts_user_key_seen_sent"), "alerts", ["user_key", "seen", "sent"], unique=False)
    op.create_table(
        "appeals",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("round", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_appeals_meme_key")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_appeals_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_appeals")),
    )
    op.create_index(op.f("ix_appeals_meme_key"), "appeals", ["meme_key"], unique=False)
    op.create_table(
        "batch_items",
        sa.Column("batch_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("whole", sa.Boolean(), nullable=False),
        sa.Column("gave", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(["batch_key"], ["batches.key"], name=op.f("fk_batch_items_batch_key")),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_batch_items_meme_key")),
        sa.PrimaryKeyConstraint("batch_key", "meme_key", name=op.f("pk_batch_items")),
    )
    op.create_index(op.f("ix_batch_items_meme_key"), "batch_items", ["meme_key"], unique=False)
    op.create_table(
        "caption_keys",
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_caption_keys_meme_key")),
        sa.PrimaryKeyConstraint("key", "meme_key", name=op.f("pk_caption_keys")),
    )
    op.create_index(op.f("ix_caption_keys_meme_key"), "caption_keys", ["meme_key"], unique=False)
    op.create_table(
        "claims",
        sa.Column("work", sa.String(32), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("crashes", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_claims_meme_key")),
        sa.PrimaryKeyConstraint("work", "meme_key", name=op.f("pk_claims")),
    )
    op.create_table(
        "conflicts",
        sa.Column("first_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("second_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["first_key"], ["memes.key"], name=op.f("fk_conflicts_first_key")),
        sa.ForeignKeyConstraint(["second_key"], ["memes.key"], name=op.f("fk_conflicts_second_key")),
        sa.PrimaryKeyConstraint("first_key", "second_key", name=op.f("pk_conflicts")),
    )
    op.create_index(op.f("ix_conflicts_second_key"), "conflicts", ["second_key"], unique=False)
    op.create_table(
        "decisions",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=False),
        sa.Column("ruling", sa.Boolean(), nullable=False),
        sa.Column("supersedes", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("round", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("wanted", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=True),
        sa.Column("revision", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("version_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("policy_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("proba", sa.Double(), nullable=True),
        sa.Column("predicted_label", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("served", sa.String(32), nullable=False),
        sa.Column("sample_probability", sa.Double(), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("groups", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("attacks", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("words", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("region", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("explanation_wrong", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_decisions_meme_key")),
        sa.ForeignKeyConstraint(["policy_key"], ["policies.key"], name=op.f("fk_decisions_policy_key")),
        sa.ForeignKeyConstraint(["supersedes"], ["decisions.key"], name=op.f("fk_decisions_supersedes")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_decisions_user_key")),
        sa.ForeignKeyConstraint(["version_key"], ["versions.key"], name=op.f("fk_decisions_version_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_decisions")),
        sa.UniqueConstraint("supersedes", name=op.f("uq_decisions_supersedes")),
        sa.UniqueConstraint("uuid", name=op.f("uq_decisions_uuid")),
    )
    op.create_index(op.f("ix_decisions_created_at"), "decisions", ["created_at"], unique=False)
    op.create_index(op.f("ix_decisions_meme_key"), "decisions", ["meme_key"], unique=False)
    op.create_index(op.f("ix_decisions_user_key_key"), "decisions", ["user_key", "key"], unique=False)
    op.create_table(
        "embeddings",
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_embeddings_meme_key")),
        sa.PrimaryKeyConstraint("meme_key", name=op.f("pk_embeddings")),
    )
    op.create_table(
        "events",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("type", sa.String(32), nullable=False),
        sa.Column("standing", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_events_meme_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_events")),
        sa.UniqueConstraint("meme_key", "number", name=op.f("uq_events_meme_key_number")),
    )
    op.create_index(op.f("ix_events_source_key"), "events", ["source", "key"], unique=False)
    op.create_table(
        "explanations",
        sa.Column("content", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("revision", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("version_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_explanations_meme_key")),
        sa.ForeignKeyConstraint(["version_key"], ["versions.key"], name=op.f("fk_explanations_version_key")),
        sa.PrimaryKeyConstraint("meme_key", "revision", "version_key", name=op.f("pk_explanations")),
    )
    op.create_table(
        "leases",
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("repost_key", sa.Text(), nullable=False),
        sa.Column("tab", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_leases_meme_key")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_leases_user_key")),
        sa.PrimaryKeyConstraint("meme_key", "user_key", name=op.f("pk_leases")),
    )
    op.create_index(op.f("ix_leases_repost_key"), "leases", ["repost_key"], unique=False)
    op.create_index(op.f("ix_leases_user_key"), "leases", ["user_key"], unique=False)
    op.create_table(
        "log",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("detail", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_log_meme_key")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_log_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_log")),
    )
    op.create_index(op.f("ix_log_action_at"), "log", ["action", "at"], unique=False)
    op.create_index(op.f("ix_log_at"), "log", ["at"], unique=False)
    op.create_index(op.f("ix_log_meme_key"), "log", ["meme_key"], unique=False)
    op.create_table(
        "meme_splits",
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_meme_splits_meme_key")),
        sa.PrimaryKeyConstraint("meme_key", "name", name=op.f("pk_meme_splits")),
    )
    op.create_index(op.f("ix_meme_splits_name_meme_key"), "meme_splits", ["name", "meme_key"], unique=False)
    op.create_table(
        "origins",
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("origin_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_origins_meme_key")),
        sa.ForeignKeyConstraint(["origin_key"], ["memes.key"], name=op.f("fk_origins_origin_key")),
        sa.PrimaryKeyConstraint("meme_key", "origin_key", name=op.f("pk_origins")),
    )
    op.create_index(op.f("ix_origins_origin_key"), "origins", ["origin_key"], unique=False)
    op.create_table(
        "pairs",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("first_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("second_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("matching", sa.Boolean(), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["first_key"], ["memes.key"], name=op.f("fk_pairs_first_key")),
        sa.ForeignKeyConstraint(["second_key"], ["memes.key"], name=op.f("fk_pairs_second_key")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_pairs_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_pairs")),
        sa.UniqueConstraint("first_key", "second_key", name=op.f("uq_pairs_first_key_second_key")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_pairs_second_key"), "pairs", ["second_key"], unique=False)
    op.create_index(op.f("ix_pairs_status"), "pairs", ["status"], unique=False)
    op.create_table(
        "predictions",
        sa.Column("proba", sa.Double(), nullable=False),
        sa.Column("members", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("category", sa.Text(), nullable=True),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("revision", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("version_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_predictions_meme_key")),
        sa.ForeignKeyConstraint(["version_key"], ["versions.key"], name=op.f("fk_predictions_version_key")),
        sa.PrimaryKeyConstraint("meme_key", "revision", "version_key", name=op.f("pk_predictions")),
    )
    op.create_table(
        "revisions",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("revision", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("picture_sha256", sa.Text(), nullable=True),
        sa.Column("regions_sha256", sa.Text(), nullable=True),
        sa.Column("caption", sa.Text(), nullable=False),
        sa.Column("post", sa.Text(), nullable=False),
        sa.Column("imported_label", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("batch_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("replaced_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["batch_key"], ["batches.key"], name=op.f("fk_revisions_batch_key")),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_revisions_meme_key")),
        sa.ForeignKeyConstraint(["picture_sha256"], ["pictures.sha256"], name=op.f("fk_revisions_picture_sha256")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_revisions_user_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_revisions")),
    )
    op.create_index(op.f("ix_revisions_meme_key"), "revisions", ["meme_key"], unique=False)
    op.create_index(op.f("ix_revisions_picture_sha256"), "revisions", ["picture_sha256"], unique=False)
    op.create_table(
        "snapshot_labels",
        sa.Column("snapshot_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("label", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("label_origin", sa.String(32), nullable=True),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_snapshot_labels_meme_key")),
        sa.ForeignKeyConstraint(["snapshot_key"], ["snapshots.key"], name=op.f("fk_snapshot_labels_snapshot_key")),
        sa.PrimaryKeyConstraint("snapshot_key", "meme_key", name=op.f("pk_snapshot_labels")),
    )
    op.create_table(
        "snapshot_pairs",
        sa.Column("snapshot_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("first_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("second_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.ForeignKeyConstraint(["first_key"], ["memes.key"], name=op.f("fk_snapshot_pairs_first_key")),
        sa.ForeignKeyConstraint(["second_key"], ["memes.key"], name=op.f("fk_snapshot_pairs_second_key")),
        sa.ForeignKeyConstraint(["snapshot_key"], ["snapshots.key"], name=op.f("fk_snapshot_pairs_snapshot_key")),
        sa.PrimaryKeyConstraint("snapshot_key", "first_key", "second_key", name=op.f("pk_snapshot_pairs")),
    )
    op.create_table(
        "tags",
        sa.Column("meme_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("user_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["meme_key"], ["memes.key"], name=op.f("fk_tags_meme_key")),
        sa.ForeignKeyConstraint(["user_key"], ["users.key"], name=op.f("fk_tags_user_key")),
        sa.PrimaryKeyConstraint("meme_key", "name", name=op.f("pk_tags")),
    )
    op.create_index(op.f("ix_tags_name"), "tags", ["name"], unique=False)
    op.create_table(
        "deliveries",
        sa.Column("event_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("webhook_key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("attempts", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["event_key"], ["events.key"], name=op.f("fk_deliveries_event_key")),
        sa.ForeignKeyConstraint(
            ["webhook_key"], ["webhooks.key"], name=op.f("fk_deliveries_webhook_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("event_key", "webhook_key", name=op.f("pk_deliveries")),
    )
    op.create_index(op.f("ix_deliveries_webhook_key_due_at"), "deliveries", ["webhook_key", "due_at"], unique=False)
    _index_text()
    _forbid("DELETE", "log")
    _forbid("UPDATE", "log")
    _forbid("DELETE", "decisions")
    _forbid("UPDATE OF meme_key, user_key, verdict, ruling, supersedes, created_at", "decisions")


def _index_text() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        op.execute("CREATE INDEX meme_text ON memes USING gin (lower(caption || ' ' || post) gin_trgm_ops)")
        return
    op.execute("CREATE VIRTUAL TABLE meme_text USING fts5(text, content='', columnsize=0, tokenize='trigram')")
    add = "INSERT INTO meme_text (rowid, text) VALUES (new.key, new.caption || ' ' || new.post);"
    drop = "INSERT INTO meme_text (meme_text, rowid, text) VALUES ('delete', old.key, old.caption || ' ' || old.post);"
    op.execute(f"CREATE TRIGGER meme_text_insert AFTER INSERT ON memes BEGIN {add} END")
    op.execute(f"CREATE TRIGGER meme_text_update AFTER UPDATE OF caption, post ON memes BEGIN {drop} {add} END")


def _forbid(change: str, table: str) -> None:
    name = f"{table}_no_{change.split()[0].lower()}"
    if op.get_bind().dialect.name == "sqlite":
        action = "BEGIN SELECT RAISE(ABORT, 'append-only'); END"
    else:
        op.execute(
            "CREATE OR REPLACE FUNCTION append_only() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE 'append-only' USING ERRCODE = 'integrity_constraint_violation'; END $$"
        )
        action = "EXECUTE FUNCTION append_only()"
    op.execute(f"CREATE TRIGGER {name} BEFORE {change} ON {table} FOR EACH ROW {action}")
