import typer

app = typer.Typer(help="Query, import and export readings.")
