import java.sql.*;

class Postgres {
  public static void main(String[] args) throws SQLException {
    try (Connection db = DriverManager.getConnection(System.getenv("JDBC_URL")); Statement sql = db.createStatement()) {
      sql.execute("CREATE TEMP TABLE t (n int)");
      db.setAutoCommit(false);
      PreparedStatement insert = db.prepareStatement("INSERT INTO t VALUES (?)");
      insert.setInt(1, 42);
      insert.addBatch();
      insert.executeBatch();
      db.commit();
      try {
        sql.execute("SELECT 1/0");
      } catch (SQLException expected) {
        db.rollback();
      }
      ResultSet row = sql.executeQuery("SELECT n FROM t");
      row.next();
      System.out.println(row.getInt(1));
    }
  }
}
