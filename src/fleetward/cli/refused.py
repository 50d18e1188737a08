import typer

app = typer.Typer(help="Messages that could not be read.")
