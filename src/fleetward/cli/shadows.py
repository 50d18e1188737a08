import typer

app = typer.Typer(help="Read and write shadows.")
