"""Alembic runs this file, on the connection that `upgrade` hands it."""

from alembic import context

context.configure(context.config.attributes["connection"], transactional_ddl=True, render_as_batch=True)
context.run_migrations()
