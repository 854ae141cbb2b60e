const pool = require("mysql2/promise").createPool({ uri: process.env.DATABASE_URL, dateStrings: true });

exports.query = async (sql, ...values) => (await pool.execute(sql, values))[0];
exports.end = () => pool.end();

exports.transaction = async (work) => {
  const connection = await pool.getConnection();
  try {
    await connection.beginTransaction();
    const result = await work(async (sql, ...values) => (await connection.execute(sql, values))[0]);
    await connection.commit();
    connection.release();
    return result;
  } catch (error) {
    connection.destroy();
    throw error;
  }
};
