import typer

app = typer.Typer(help="Analytics models.")
