import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Makes one whole call and one streamed call to OPENAI_BASE_URL, with the JDK's own client. */
public class Chat {
    public static void main(String[] arguments) throws Exception {
        HttpClient client = HttpClient.newHttpClient();
        for (boolean stream : new boolean[] {false, true}) {
            String body = """
                {"messages": [{"role": "user", "content": "CANARY, in Java"}], "stream": %b, "model": "gpt-java"}
                """.formatted(stream);
            HttpRequest request = HttpRequest.newBuilder(URI.create(System.getenv("OPENAI_BASE_URL") + "/chat/completions"))
                .header("Authorization", "Bearer " + System.getenv("OPENAI_API_KEY"))
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(body))
                .build();
            HttpResponse<String> response = client.send(request, HttpResponse.BodyHandlers.ofString());
            if (response.statusCode() != 200 || !response.body().contains("total_tokens")) {
                throw new IllegalStateException(response.statusCode() + " " + response.body());
            }
        }
    }
}
