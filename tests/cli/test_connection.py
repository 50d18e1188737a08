import gc
import weakref


def test_an_answer_is_freed_without_a_garbage_collection(client):
    gc.disable()
    try:
        with client.connection.stream("GET", "/devices") as response:
            response.read()
        answer = weakref.ref(response)
        del response
        assert answer() is None
    finally:
        gc.enable()
