import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Calls ground.require through JDBC for each amount after the URL, and prints the outcomes. */
public class Ground {
    static String outcome(PreparedStatement call, String amount) throws SQLException {
        call.setString(1, "refund");
        call.setString(2, "{\"id\": \"o1\", \"amount\": " + amount + "}");
        try (ResultSet row = call.executeQuery()) {
            row.next();
            return row.getString("verdict") + ":"
                + row.getString("checks").replaceAll(".*\"outcome\": \"(\\w+)\".*", "$1");
        } catch (SQLException error) {
            return error.getSQLState();
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            PreparedStatement call =
                connection.prepareStatement("SELECT * FROM ground.require(?, ?::jsonb)");
            for (int i = 1; i < arguments.length; i++)
                System.out.println(outcome(call, arguments[i]));
        }
    }
}
