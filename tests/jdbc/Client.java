import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** Uses JDBC against the URL in its first argument, and prints what it saw as JSON. */
public class Client {
    static final String LOOKUP =
        "SELECT customer_id, status, refundable_balance FROM orders WHERE order_id = ?";
    static final String TYPES = "SELECT customer_id, 5000000000, refundable_balance FROM orders"
        + " WHERE order_id = ? AND refundable_balance > ? AND length(status) > ?";

    interface Row {
        String show(ResultSet row) throws SQLException;
    }

    static String quote(String text) {
        return '"' + text + '"';
    }

    static String order(ResultSet row) throws SQLException {
        return List.of(quote(row.getString(1)), quote(row.getString(2)), row.getBigDecimal(3))
            .toString();
    }

    static String typed(ResultSet row) throws SQLException {
        return List.of(quote(row.getString(1)), (Long) row.getObject(2),
            (BigDecimal) row.getObject(3)).toString();
    }

    /** The rows of a statement, or the SQLSTATE of its error. */
    static String outcome(PreparedStatement statement, Row row, Object... values) {
        List<String> rows = new ArrayList<>();
        try {
            for (int i = 0; i < values.length; i++)
                statement.setObject(i + 1, values[i]);
            statement.execute();
            for (ResultSet result = statement.getResultSet(); result.next();)
                rows.add(row.show(result));
            return rows.toString();
        } catch (SQLException error) {
            return quote(error.getSQLState());
        }
    }

    static void print(String name, Object value) {
        System.out.println(quote(name) + ": " + value + ",");
    }

    static void useAutoCommit(Connection connection) throws SQLException {
        PreparedStatement lookup = connection.prepareStatement(LOOKUP);
        print("own", outcome(lookup, Client::order, "o1"));
        print("other", outcome(lookup, Client::order, "o3"));
        print("write", outcome(connection.prepareStatement("DELETE FROM orders"), Client::order));

        // From the sixth run the driver asks for binary results, and does not describe them again.
        PreparedStatement types = connection.prepareStatement(TYPES);
        List<String> runs = new ArrayList<>();
        for (int i = 0; i < 10; i++)
            runs.add(outcome(types, Client::typed, "o1", new BigDecimal("99.5"), 1));
        print("types", runs);
    }

    static void useTransactions(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        connection.setReadOnly(true);
        PreparedStatement lookup = connection.prepareStatement(LOOKUP);
        List<String> runs = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            connection.rollback(connection.setSavepoint());
            runs.add(outcome(lookup, Client::order, "o1"));
            connection.commit();
        }
        print("repeated", runs);

        PreparedStatement paged = connection.prepareStatement(
            "SELECT * FROM orders WHERE customer_id = ? ORDER BY order_id");
        paged.setFetchSize(1);
        print("pages", outcome(paged, row -> quote(row.getString("order_id")), "c1"));
        connection.rollback();
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            System.out.println("{");
            print("valid", connection.isValid(30));
            useAutoCommit(connection);
            useTransactions(connection);
            System.out.println(quote("schema") + ": " + quote(connection.getSchema()) + "}");
        }
    }
}
